package proxy

import (
	"context"
	"fmt"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
)

// maxAgentMasks keeps an agent from growing the rule set without end.
const maxAgentMasks = 1000

// Rules lists the rule set in force, and the rules that match no column.
func (g *Gate) Rules(ctx context.Context) (api.Rules, error) {
	catalogs, err := g.catalogs(ctx)
	if err != nil {
		return api.Rules{}, err
	}
	rules := g.config.Policy.InForce().Rules
	answer := api.Rules{Mask: []string{}, Allow: []string{}, Plain: []string{}}
	lists := map[pii.RuleKind]*[]string{pii.MaskRule: &answer.Mask, pii.AllowRule: &answer.Allow, pii.PlainRule: &answer.Plain}
	for _, rule := range rules.List() {
		*lists[rule.Kind] = append(*lists[rule.Kind], rule.Subject())
	}
	for _, dead := range rules.Compile().Dead(catalogs...) {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("the %s rule %s matches no column%s", dead.Kind, dead.Column, dead.Hint()))
	}
	return answer, nil
}

// AddMask masks a column at once. Any client may, since it only tightens.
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
		return api.Rules{}, api.Errorf(api.Failed, "agents have added %d masks in this session: ask the user to edit the rule set", maxAgentMasks)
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
	answer, err := g.Rules(ctx)
	if warning != "" && len(answer.Warnings) == 0 {
		answer.Warnings = []string{warning}
	}
	return answer, err
}

// markPlain is the human's own loosening, from a probe's prompt.
func (g *Gate) markPlain(columns []catalog.ColumnName) error {
	var rules pii.Rules
	for _, column := range columns {
		rules.Plains = append(rules.Plains, pii.Exact(column))
	}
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
