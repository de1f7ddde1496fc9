package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/internal/terminal"
)

// maxListed is how many of an agent's latest changes, and of its reads that a human saw, a summary lists.
const maxListed = 200

// Summary tells what was done in a period.
type Summary struct {
	Since  time.Time   `json:"since"`
	Agents []*Activity `json:"agents"`
}

// Activity is what one agent did in one project, under one profile.
type Activity struct {
	Project string `json:"project"`
	Profile string `json:"profile"`
	Agent   string `json:"agent"`
	// Changes are the writes and DDL that ran, and Sensitive the reviewed and the unmasked reads.
	Changes   Deeds `json:"changes"`
	Sensitive Deeds `json:"reviewed_and_unmasked"`
	// Refusals counts by code, with denials among them, and Tables how often each was read.
	Refusals map[string]int64 `json:"refusals"`
	Reads    int64            `json:"reads"`
	Tables   map[string]int64 `json:"tables_read"`
}

// Deeds counts statements of one kind, and lists the latest.
type Deeds struct {
	Count  int64  `json:"count"`
	Latest []Deed `json:"latest"`
}

// Deed is one statement or script that ran.
type Deed struct {
	Time   time.Time `json:"ts"`
	SQL    string    `json:"sql"`
	Rows   int64     `json:"rows"`
	Change string    `json:"change,omitempty"`
	// Note says that it failed, was undone or was rolled back, or what kind of read it was.
	Note string `json:"note,omitempty"`
}

func (d *Deeds) add(e *Entry, note string) {
	const shownSQL = 160
	sql := terminal.Head(strings.Join(strings.Fields(terminal.Head(e.SQL, 4*shownSQL)), " "), shownSQL)
	d.Count++
	d.Latest = append(d.Latest[max(len(d.Latest)-maxListed+1, 0):], Deed{e.Time, sql, max(e.Affected, e.Rows), e.Change, note})
}

// Summarise reads the records that a filter picks.
func Summarise(path string, filter Filter) (*Summary, error) {
	summary, byAgent := &Summary{Since: filter.Since, Agents: []*Activity{}}, map[[3]string]*Activity{}
	filter.Events = []Event{Run, Refused, Denied, Rollback}
	_, err := Select(path, filter, func(line []byte) error {
		e, err := ParseEntry(line)
		if err != nil || e.Peer == nil {
			return nil //nolint:nilerr // One damaged record must not hide the rest.
		}
		key := [3]string{e.Project, e.Profile, strings.TrimSpace(e.Agent + " (" + cmp.Or(e.User, fmt.Sprint("uid ", e.UID)) + ")")}
		if byAgent[key] == nil && len(byAgent) >= maxListed {
			key = [3]string{other, other, other}
		}
		if byAgent[key] == nil {
			byAgent[key] = &Activity{
				Project: key[0], Profile: key[1], Agent: key[2], Refusals: map[string]int64{}, Tables: map[string]int64{},
			}
			summary.Agents = append(summary.Agents, byAgent[key])
		}
		byAgent[key].add(&e)
		if e.Event == Rollback {
			summary.mark(e.Change, "rolled back")
		} else if e.Event == Run && e.Undoes != "" && e.Error == "" {
			summary.mark(e.Undoes, "undone")
		}
		return nil
	})
	slices.SortStableFunc(summary.Agents, func(a, b *Activity) int { return cmp.Compare(b.Changes.Count, a.Changes.Count) })
	return summary, err
}

func (s *Summary) mark(change, note string) {
	for _, activity := range s.Agents {
		for i, deed := range activity.Changes.Latest {
			if deed.Change == change {
				activity.Changes.Latest[i].Note = cmp.Or(deed.Note, note)
			}
		}
	}
}

func (a *Activity) add(e *Entry) {
	switch {
	case e.Event == Refused || e.Event == Denied:
		a.Refusals[cmp.Or(string(e.Code), string(e.Event))]++
	case e.Event != Run:
	case e.Class != "READ":
		a.Changes.add(e, onlyIf(e.Error != "", "failed: "+e.Error))
	case e.Error == "":
		a.Reads++
		for _, table := range e.Tables {
			a.Tables[table]++
		}
	}
	if e.Event == Run && e.Error == "" && (e.Unmasked || e.Reviewed) {
		a.Sensitive.add(e, cmp.Or(onlyIf(e.Unmasked, "UNMASKED"), "reviewed"))
	}
}

// Lines words the summary for a reader. The text comes from agents and databases, and must be escaped.
func (s *Summary) Lines(zone *time.Location) []string {
	lines := []string{terminal.Count(len(s.Agents), "agent") + " since " + s.Since.In(zone).Format(time.DateTime)}
	list := func(heading string, deeds Deeds) {
		lines = append(lines, fmt.Sprintf("  %s: %d%s", heading, deeds.Count,
			onlyIf(deeds.Count > maxListed, fmt.Sprint(", of which the last ", maxListed))))
		for _, deed := range deeds.Latest {
			head := fmt.Sprint(deed.Time.In(zone).Format(time.DateTime), "  ", terminal.Count(deed.Rows, "row"), "  ",
				onlyIf(deed.Change != "", deed.Change+"  "), deed.Note)
			lines = append(lines, "    "+strings.TrimSpace(head), "      "+deed.SQL)
		}
	}
	for _, a := range s.Agents {
		lines = append(lines, "", fmt.Sprintf("%s · profile %s · %s", cmp.Or(a.Project, "no project"), a.Profile, a.Agent))
		list("changes", a.Changes)
		list("reviewed and unmasked reads", a.Sensitive)
		lines = append(lines, "  refusals: "+ranking(a.Refusals), fmt.Sprintf("  reads: %d; tables: %s", a.Reads, ranking(a.Tables)))
	}
	return lines
}

// ranking lists names with their counts, the most frequent first.
func ranking(counts map[string]int64) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, counts[name])
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
