package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
)

// maxAgentMasks keeps an agent from growing the rule set without end.
const maxAgentMasks = 1000

// ruleOverhead is about how many bytes a listing puts around a rule and its warning.
const ruleOverhead = 16

// Rules lists the rules in force that hold a pattern, as many as fit in max_output_bytes,
// and flags those that match no column.
func (g *Gate) Rules(ctx context.Context, request api.RulesRequest) (api.Rules, error) {
	if request.Offset < 0 || request.Limit < 0 {
		return api.Rules{}, api.Errorf(api.Usage, "offset and limit cannot be negative")
	}
	catalogs, err := g.catalogs(ctx)
	if err != nil {
		return api.Rules{}, err
	}
	inForce := g.config.Policy.InForce()
	warnings := map[string]string{}
	for _, dead := range inForce.Rules.Compile().Dead(catalogs...) {
		name := fmt.Sprintf("%s rule %s", dead.Kind, dead.Column)
		warnings[name] = "the " + name + " matches no column" + dead.Hint()
	}
	wanted := strings.ToLower(strings.TrimSpace(request.Pattern))
	rules := slices.DeleteFunc(inForce.Rules.List(), func(rule pii.Rule) bool {
		return !strings.Contains(strings.ToLower(string(rule.Column)), wanted)
	})
	page := api.NewRules(len(rules))
	lists := map[pii.RuleKind]*[]string{pii.MaskRule: &page.Mask, pii.AllowRule: &page.Allow, pii.PlainRule: &page.Plain}
	room := inForce.Profile.Limits.MaxOutputBytes
	for listed, rule := range rules[min(request.Offset, len(rules)):] {
		warning := warnings[fmt.Sprintf("%s rule %s", rule.Kind, rule.Column)]
		room -= len(rule.Subject()) + len(warning) + ruleOverhead
		if listed > 0 && (room < 0 || listed == request.Limit) {
			page.NextOffset = request.Offset + listed
			break
		}
		*lists[rule.Kind] = append(*lists[rule.Kind], rule.Subject())
		if warning != "" {
			page.Warnings = append(page.Warnings, warning)
		}
	}
	return page, nil
}

// AddMask masks a column at once, and answers with that rule alone. Any client may, since it only tightens.
func (r *Requests) AddMask(ctx context.Context, caller ticket.Requester, text string) (api.Rules, error) {
	g := r.gate
	catalogs, err := g.catalogs(ctx)
	if err != nil {
		return api.Rules{}, err
	}
	pattern, warning, err := pii.CheckMask(text, catalogs...)
	if err != nil {
		return api.Rules{}, api.Errorf(api.Usage, "%v", err)
	}
	if r.masksAdded.Add(1) > maxAgentMasks {
		return api.Rules{}, api.Errorf(api.Failed,
			"agents have added %d masks in this session: ask the user to edit the rule set", maxAgentMasks)
	}
	record := g.report.Record(audit.Request, caller, "")
	record.Changes = []string{"mask " + string(pattern)}
	g.report.Note(record)
	_, err = g.config.Policy.AddMask(pattern)
	g.Refresh()
	if err != nil {
		g.report.Say(ticket.Danger, "saving the mask failed: "+err.Error())
		return api.Rules{}, api.Errorf(api.Failed, "the mask could not be saved %s", report.DetailsOnConsole)
	}
	g.report.Say(ticket.Normal, "the agent added a mask: "+string(pattern))
	answer := api.NewRules(1)
	answer.Mask = []string{string(pattern)}
	if warning != "" {
		answer.Warnings = []string{warning}
	}
	return answer, nil
}

// plainRules is the human's own loosening, from a probe's prompt.
func plainRules(columns []catalog.ColumnName) (rules pii.Rules) {
	for _, column := range columns {
		rules.Plains = append(rules.Plains, pii.Exact(column))
	}
	return rules
}

func (g *Gate) addRules(rules pii.Rules) error {
	defer g.Refresh()
	_, err := g.config.Policy.AddRules(rules)
	return err
}

func (g *Gate) catalogs(ctx context.Context) ([]*catalog.Catalog, error) {
	var catalogs []*catalog.Catalog
	for _, db := range g.config.Session.Databases() {
		snapshot, err := g.Schemas.Current(ctx, db)
		if err != nil {
			return nil, err
		}
		catalogs = append(catalogs, snapshot.Catalog)
	}
	return catalogs, nil
}
