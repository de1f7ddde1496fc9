package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/internal/pii/scan"
	"github.com/locksql/locksql/proxy/schema"
)

// namesPerGroup is how many names stand for a group of proposals.
const namesPerGroup = 12

// answerCalls serves lox's page until ctx ends.
func (c *console) answerCalls(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case call := <-c.Calls:
			c.spawn(func() { c.answerCall(ctx, call) })
		}
	}
}

func (c *console) answerCall(ctx context.Context, call view.Call) {
	switch {
	case !c.connected.Load():
		call.Reply(view.Reply{})
	case call.Filter == nil:
		state := &view.State{
			Status: c.gate.Status(), Requests: len(c.gate.Requests.Proposals()), Proposed: int(c.proposed.Load()),
			InUse: c.session.InUse(), Counts: c.counted.read(), SecondPerson: c.profile().SecondPerson,
		}
		runs := c.gate.LongRuns.List()
		if len(runs) > 0 {
			state.Running, state.RunningSQL = runningTime(runs), startOf(runs[0].SQL)
		}
		if call.WithChanges {
			changes := c.gate.Changes.List()
			for _, change := range changes[:min(len(changes), listedChanges)] {
				state.Changes = append(state.Changes,
					view.Change{Change: change, Undone: change.UndoneBy != "", Unconfirmed: change.Unconfirmed})
			}
		}
		call.Reply(view.Reply{State: state})
	case call.Verb == "":
		columns := c.listColumns(ctx).find(call.Filter)
		columns.Rows = columns.Rows[min(max(call.Filter.Skip, 0), columns.Total):]
		columns.Rows = columns.Rows[:min(len(columns.Rows), view.PageSize)]
		call.Reply(view.Reply{Columns: columns})
	default:
		call.Reply(view.Reply{})
		c.fail(c.classify(ctx, call.Verb, c.listColumns(ctx).find(call.Filter).Rows))
	}
}

// columnCache keeps the list of columns for as long as the snapshots that it was made from.
type columnCache struct {
	sync.Mutex
	from []*schema.Snapshot
	list *columnList
}

// columnList is every column of the served databases. It never changes.
type columnList struct {
	rows []*view.Column
	// texts holds what a search looks through, for each row.
	texts  []string
	groups []view.Group
}

// listColumns goes by the catalogs as they were last read, so that looking opens no connection.
func (c *console) listColumns(ctx context.Context) *columnList {
	var snapshots []*schema.Snapshot
	for _, db := range slices.Sorted(maps.Keys(c.gate.Schemas.Known())) {
		snapshot, err := c.gate.Schemas.Get(ctx, db)
		if err == nil && (snapshots == nil || !c.findings.oneCatalog) {
			snapshots = append(snapshots, snapshot)
		}
	}
	c.columns.Lock()
	defer c.columns.Unlock()
	if c.columns.list == nil || !slices.Equal(snapshots, c.columns.from) {
		c.columns.from, c.columns.list = snapshots, newColumnList(snapshots, c.proposals())
	}
	return c.columns.list
}

func newColumnList(snapshots []*schema.Snapshot, proposals []scan.Proposal) *columnList {
	list, proposed := &columnList{}, map[catalog.ColumnName]view.Column{}
	for _, advice := range []scan.Advice{scan.Mask, scan.Quasi, scan.Plain} {
		for _, same := range scan.ByReason(withAdvice(proposals, advice)) {
			group := view.Group{
				Key: string(advice) + " " + same.Label, Advice: string(advice), Reason: same.Label,
				Doubtful: same.Proposals[0].Reason.Doubtful(),
			}
			for _, named := range scan.ByColumn(same.Proposals) {
				group.Names = append(group.Names, named.Label)
			}
			group.Names = group.Names[:min(len(group.Names), namesPerGroup)]
			list.groups = append(list.groups, group)
			for _, proposal := range same.Proposals {
				for _, name := range proposal.Columns {
					// A JSON column may be proposed for a mask and for open paths, and is listed under the mask.
					first := proposed[name]
					proposed[name] = view.Column{
						Advice: cmp.Or(first.Advice, group.Advice), Group: cmp.Or(first.Group, group.Key),
						Why: cmp.Or(first.Why, group.Reason), Paths: proposal.Paths,
					}
				}
			}
		}
	}
	for _, snapshot := range snapshots {
		for _, relation := range snapshot.Catalog.Relations {
			for _, column := range relation.Columns {
				name := relation.ColumnName(column.Name)
				row := proposed[name]
				row.ColumnName, row.Type = name, column.Type
				row.Class, _ = snapshot.Analyzer.Column(name)
				if row.Why == "" {
					row.Why = cmp.Or(snapshot.Analyzer.Hiding(name).Why, whyPlain(snapshot.Rules.Ruling(name)))
				}
				if len(snapshots) > 1 {
					row.DB = snapshot.DB
				}
				list.rows = append(list.rows, &row)
				list.texts = append(list.texts, strings.ToLower(row.DB+" "+name.String()+" "+row.Why))
			}
		}
	}
	return list
}

func whyPlain(ruling catalog.Ruling) string {
	switch {
	case ruling.AllowExact, ruling.AllowWildcard:
		return "an allow rule shows it in clear, with no detector"
	case ruling.Plain:
		return "a plain rule covers it"
	}
	return "nothing in it needs hiding"
}

// find returns every column that passes the filter.
func (l *columnList) find(filter *view.Filter) *view.Columns {
	found, inGroup, chosen := &view.Columns{Tabs: map[string]int{}}, map[string]int{}, map[string]bool{}
	for _, key := range filter.Keys {
		chosen[key] = true
	}
	words := strings.Fields(strings.ToLower(filter.Search))
	for i, row := range l.rows {
		lacks := func(word string) bool { return !strings.Contains(l.texts[i], word) }
		if slices.ContainsFunc(words, lacks) || len(chosen) > 0 && !chosen[row.Key()] {
			continue
		}
		found.Tabs[view.All]++
		found.Tabs[string(row.Class)]++
		if row.Advice != "" {
			found.Tabs[view.Proposed]++
			inGroup[row.Group]++
		}
		inTab := filter.Tab == view.All || filter.Tab == string(row.Class) || filter.Tab == view.Proposed && row.Advice != ""
		if inTab && (filter.Group == "" || filter.Group == row.Group || filter.Group == row.Advice) {
			found.Rows = append(found.Rows, row)
		}
	}
	for _, group := range l.groups {
		group.Count = inGroup[group.Key]
		if group.Count > 0 {
			found.Groups = append(found.Groups, group)
		}
	}
	found.Total = len(found.Rows)
	return found
}
