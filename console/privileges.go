package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

const auditFailed = "privilege audit failed (the details are shown on the console)"

// health is what the latest look at the database account found.
type health struct {
	// privileges go beyond the tier.
	privileges []string
	explains   bool
	// remedy is SQL that creates a read-only account.
	remedy string
}

// inspect audits the account of a login, and asks before going on with one that
// can do more than the human has already accepted.
func (c *console) inspect(ctx context.Context, conn wire.Conn) error {
	found, err := c.examine(ctx, conn)
	if err != nil {
		return err
	}
	if c.isNews(found) {
		answer, err := c.screen.Consent(ctx, "Type continue to go on:", c.privilegeLines(found)...)
		if err != nil {
			return err
		}
		if !strings.EqualFold(answer, "continue") {
			c.note(audit.Record{Event: audit.Login, Decision: "refused", DecidedBy: "human", Warnings: found.privileges})
			return errors.New("stopped: the database account can do more than the profile's tier")
		}
		if err := c.record(audit.Record{
			Event: audit.Notice, Decision: "continue", DecidedBy: "human", Warnings: found.privileges,
		}); err != nil {
			return err
		}
	}
	c.health.Store(found)
	return nil
}

// inspectAgain follows a change of tier. It only warns: a lower tier must not wait for an answer.
func (c *console) inspectAgain(ctx context.Context) error {
	databases := c.session.Databases()
	if len(databases) == 0 {
		return nil
	}
	err := c.session.Read(ctx, databases[0], func(conn wire.Conn) error {
		found, err := c.examine(ctx, conn)
		if err != nil {
			return err
		}
		if c.isNews(found) {
			c.screen.Show(c.privilegeLines(found)...)
			c.note(audit.Record{Event: audit.Notice, Warnings: found.privileges})
		}
		c.health.Store(found)
		return nil
	})
	if errors.Is(err, errProductionWrites) {
		c.end(err)
		return nil
	}
	return err
}

var errProductionWrites = errors.New("a production profile of tier read needs a database account that cannot write")

func (c *console) examine(ctx context.Context, conn wire.Conn) (*health, error) {
	profile := c.profile()
	limited, cancel := context.WithTimeout(ctx, screen.Patience)
	defer cancel()
	found := &health{remedy: conn.ReadOnlyAccountSQL()}
	privileges, err := conn.Privileges(limited)
	if ctx.Err() != nil || errors.Is(err, wire.ErrConnectionLost) {
		return nil, errors.Join(err, ctx.Err())
	}
	for _, privilege := range privileges {
		if privilege.Tier > profile.Tier {
			found.privileges = append(found.privileges, privilege.Description)
		}
	}
	if len(found.privileges) > 0 && profile.Production && profile.Tier == syntax.TierRead {
		c.screen.Reply(c.privilegeLines(found)...)
		c.note(audit.Record{Event: audit.Login, Decision: "refused", Warnings: found.privileges})
		return nil, errProductionWrites
	}
	if err != nil {
		c.screen.Say(ticket.Danger, "the account's privileges cannot be read: "+wire.ForHuman(err))
		found.privileges = []string{auditFailed}
	}
	_, err = conn.Explain(limited, wire.Statement{
		SQL: "SELECT 1", Tier: syntax.TierRead, Verb: "SELECT", Timeout: profile.Limits.StatementTimeout,
	})
	found.explains = err == nil
	return found, nil
}

func (c *console) isNews(found *health) bool {
	// A file that a same-user console can write, the agent can write too: no narrower account exists.
	if c.profile().Path != "" && !c.Isolation.Separated {
		return false
	}
	known := c.health.Load()
	return slices.ContainsFunc(found.privileges, func(privilege string) bool {
		return known == nil || !slices.Contains(known.privileges, privilege)
	})
}

func (c *console) privilegeLines(found *health) []terminal.Line {
	tier := c.profile().Tier
	lines := []terminal.Line{
		{}, screen.Notice(ticket.Danger, fmt.Sprintf("the database account can do more than tier %s needs:", tier)),
	}
	for _, privilege := range found.privileges {
		lines = append(lines, item(terminal.Plain.Span(privilege)))
	}
	lines = append(capped(lines, maxListed),
		terminal.Plain.Line("locksql keeps to the tier, but a narrower account would be a second lock."))
	if tier == syntax.TierRead && found.remedy != "" {
		lines = append(lines, terminal.Plain.Line("To get a read-only one:"))
		for statement := range strings.Lines(found.remedy) {
			lines = append(lines, item(terminal.Cyan.Span(strings.TrimSuffix(statement, "\n"))))
		}
	}
	return lines
}
