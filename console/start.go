package console

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/internal/version"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/rpcfront"
	"github.com/locksql/locksql/proxy/socket"
)

const sameUserNotice = "same user: the agent's account can read and type into this console. " +
	"It guards against an agent's mistakes, not against a hostile agent"

// serve goes through the start-up, then answers clients until ctx ends.
func (c *console) serve(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		c.chooseProfile, c.openPolicy, c.reviewAtStart, c.confirmProduction, c.connect, c.openGate, c.scanAtStart,
		c.followHubMode,
	} {
		if err := errors.Join(step(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	listener, err := socket.Listen(c.Isolation.Place.Path(c.Project, c.Profile), c.Isolation.Access)
	if err != nil {
		return err
	}
	defer listener.Close()
	listener.OnTrouble(c.fail)
	closeNative, err := c.serveNative(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = closeNative() }()
	c.spawn(func() { rpcfront.Serve(ctx, listener, c.gate) })
	if c.profile().Engine != catalog.SQLite {
		system.ShareCores() // SQLite does its work in this process
	}
	c.announce()
	if c.Listening != nil {
		c.Listening(c.screen)
	}
	return c.watch(ctx)
}

func configError(err error) error { return api.Errorf(api.Usage, "%v", err) }

func (c *console) chooseProfile(ctx context.Context) error {
	config, err := policy.Load(c.Project)
	if err != nil {
		return configError(err)
	}
	names := config.Names()
	if c.Profile == "" && len(names) > 1 {
		if c.Profile, err = c.screen.Ask(ctx, "Which profile ("+strings.Join(names, ", ")+")?"); err != nil {
			return err
		}
	}
	profile, err := config.Profile(c.Profile)
	if err != nil {
		return configError(err)
	}
	c.Profile = profile.Name
	// Listen would fail too, but only after the human had answered every question.
	if other, _, err := socket.Find(c.Project, c.Profile); err == nil {
		return errors.Join(socket.ErrInUse, other.Close())
	}
	if err := c.checkIsolation(profile); err != nil {
		return err
	}
	c.screen.Show(terminal.Line{Spans: []terminal.Span{
		terminal.Bold.Span("locksql " + version.Current),
		terminal.Plain.Span(" · profile "), terminal.Bold.Span(c.Profile),
	}})
	if !c.Isolation.Separated {
		c.screen.Say(ticket.Danger, sameUserNotice)
	} else if c.Isolation.Display == isolation.X11 {
		c.screen.Say(ticket.Warning, isolation.X11Risk)
	}
	return nil
}

func (c *console) checkIsolation(profile *policy.Profile) error {
	if profile.Production && !c.Isolation.Separated {
		return configError(fmt.Errorf("%s is a production profile, which --same-user cannot serve: "+
			"`locksql setup` gives the console an account of its own", profile.Name))
	}
	if profile.Production && c.Isolation.Display == isolation.X11 {
		return configError(fmt.Errorf("%s is a production profile, and %s", profile.Name, isolation.X11Risk))
	}
	return nil
}

func (c *console) openPolicy(context.Context) (err error) {
	if c.audit, err = audit.OpenDefault(); err != nil {
		return fmt.Errorf("the audit log cannot be opened: %w", err)
	}
	c.keeper, err = policy.Open(policy.Options{
		Project: c.Project, Profile: c.Profile, Separated: c.Isolation.Separated, Audit: c.audit.AppendSynced,
	})
	if err != nil {
		return configError(err)
	}
	return nil
}

func (c *console) reviewAtStart(ctx context.Context) error {
	found := c.keeper.Started()
	found.Pending = nil
	c.report(found)
	change := c.keeper.Pending()
	if change != nil {
		applied, err := c.decideChange(ctx, change)
		if err != nil {
			return err
		}
		if !applied && change.First() {
			return errors.New("the policy was not approved: edit the profile, then start the console again")
		}
	}
	if err := c.checkIsolation(c.profile()); err != nil {
		return err
	}
	if err := session.CheckFiles(c.profile()); err != nil {
		return configError(err)
	}
	return nil
}

func (c *console) confirmProduction(ctx context.Context) error {
	if !c.profile().Production {
		return nil
	}
	c.screen.Show(terminal.Line{}, terminal.Line{Spans: []terminal.Span{
		terminal.Alarm.Span(" PRODUCTION "), terminal.Red.Span(" " + c.Profile + " · " + c.profile().Address()),
	}})
	if !c.keeper.MustTypeName() {
		return nil
	}
	name, err := c.screen.AskName(ctx)
	if err != nil {
		return err
	}
	return c.keeper.ConfirmName(name)
}

func (c *console) connect(ctx context.Context) (err error) {
	c.device.SetProgress("connecting to " + c.profile().Address() + "…")
	defer c.device.SetProgress("")
	c.session, err = session.Open(ctx, session.Config{
		Profile: c.profile, Project: c.Project, Separated: c.Isolation.Separated,
		Human: c.screen, Audit: c.audit, Approver: c.Approver,
		Auto: func() bool { return c.gate.Switches().Auto }, Hub: c.Instance != "", Inspect: c.inspect,
	})
	return err
}

func (c *console) openGate(ctx context.Context) error {
	var err error
	// Scanning again would write over what a newer release stored.
	if c.findings, err = loadFindings(c.Project, c.profile()); errors.Is(err, files.ErrNewer) {
		return configError(fmt.Errorf("%w; remove it to scan every column again", err))
	} else if err != nil {
		c.screen.Say(ticket.Warning, err.Error()+"; every column is scanned again")
	}
	firstUses := &scanner{console: c, notBefore: map[scannedTable]time.Time{}, unsaved: make(chan struct{}, 1)}
	c.spawn(func() { firstUses.keepSaved(ctx) })
	changes, err := c.openChanges()
	if err != nil {
		return err
	}
	var log report.Log = c.audit
	if c.Door != nil {
		c.counted.Log, log = c.audit, &c.counted
	}
	c.gate = proxy.New(proxy.Config{
		Changes: changes, Project: c.Project.Root,
		Policy: c.keeper, Session: c.session, Audit: log, Human: c.screen, Approver: c.Approver, Instance: c.Instance,
		Scanner:  firstUses,
		Describe: c.describe, Changed: c.redraw, End: func(reason string) { c.end(ending(reason)) },
	})
	c.connected.Store(true)
	if !c.Isolation.Separated {
		if err := c.record(audit.Record{Event: audit.Notice, Warnings: []string{sameUserNotice}}); err != nil {
			return err
		}
	}
	for _, s := range []*toggle{&autoMode, &clearResults, &unmasking} {
		if *s.field(&c.Switches) {
			if err := c.set(s, true); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *console) announce() {
	databases := c.session.Databases()
	lines := []terminal.Line{{}}
	if c.Project.Root != "" {
		lines = append(lines, field("agents in", c.Project.Root))
	}
	if c.Isolation.Separated {
		lines = append(lines, field("open to", c.Isolation.Clients))
	}
	lines = append(lines,
		field("databases", terminal.Some(databases, maxListed)),
		field("auto rules", c.profile().Auto.String()),
		terminal.Line{Spans: []terminal.Span{
			terminal.Green.Span("Listening…"), terminal.Dim.Span(" :help lists the keys and commands"),
		}})
	c.serving.Store(true)
	c.device.SetStatus(c.statusRow())
	c.screen.Show(lines...)
}
