package browse

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
)

const (
	maxTerms, mostTables, mostColumns, commentLength = 16, 10, 6, 80
	// What a word counts for in a table's name, a column's name and a comment.
	inTable, inColumn, inComment = 2.5, 1.5, 1
	viewShare                    = 0.7
	// fillers are the words of a question that say nothing of a schema.
	fillers = " a an and are at by did do for from had has have how in is it kept many most much of on or our per " +
		"stored the to was we what where which who with "
)

var wordPattern = regexp.MustCompile(`\p{Lu}?[\p{Ll}\p{M}]+|\p{Lu}+\b|[\p{Lu}\p{Lo}\p{M}]+|\d+`)

// found is a relation, with how well each term fits it.
type found struct {
	api.Match
	fits  []float64
	score float64
}

// Search ranks relations by the words of a text in their names, their columns' names and their comments.
// A word counts for more the fewer relations have it.
func (b *Browser) Search(ctx context.Context, caller ticket.Requester, request api.SearchRequest) (api.Matches, error) {
	text := report.OneLine(request.Text, report.MaxReason)
	terms := slices.DeleteFunc(wordsOf(text), func(word string) bool { return strings.Contains(fillers, " "+word+" ") })
	if len(terms) == 0 {
		return api.Matches{}, api.Errorf(api.Usage, "give a word or more to look for in names and comments")
	}
	terms = terms[:min(len(terms), maxTerms)]
	db, err := b.record(caller, request.DB, "search "+b.Report.Scrub(text))
	if err != nil {
		return api.Matches{}, err
	}
	s, err := b.Schemas.Current(ctx, db)
	if err != nil {
		return api.Matches{}, err
	}
	var all []found
	having, nameOf := make([]float64, len(terms)), shortNames(s.Catalog)
	for _, relation := range s.Catalog.Relations {
		if relation.IsPartition {
			continue
		}
		f := definitions{s, b.Report, relation}.match(terms)
		for i, fit := range f.fits {
			having[i] += min(fit, 1)
		}
		if slices.Max(f.fits) > 0 {
			f.Table = nameOf(relation.Name)
			all = append(all, f)
		}
	}
	for k := range all {
		for i, fit := range all[k].fits {
			all[k].score += fit * math.Log(1+float64(len(s.Catalog.Relations))/max(having[i], 1))
		}
	}
	slices.SortStableFunc(all, func(a, b found) int { return cmp.Compare(b.score, a.score) })
	answer := api.Matches{Notice: api.Notice, DB: s.DB, Total: len(all), Tables: []api.Match{}}
	for _, f := range all[:min(len(all), mostTables)] {
		answer.Tables = append(answer.Tables, f.Match)
	}
	return answer, nil
}

// match reads comments as they are shown, so that a search finds nothing that is scrubbed from them.
func (d definitions) match(terms []string) found {
	f := found{fits: make([]float64, len(terms))}
	note := func(words []string, weight float64) (best float64) {
		for i, term := range terms {
			for _, word := range words {
				f.fits[i], best = max(f.fits[i], weight*likeness(term, word)), max(best, weight*likeness(term, word))
			}
		}
		return best
	}
	// The more of its name the text has, the better: orders comes before order_status_history.
	name, comment, covered := wordsOf(d.relation.Table), d.prose(d.relation.Comment), 0.0
	for _, word := range name {
		covered += note([]string{word}, 1) / float64(len(name))
	}
	weight := inTable * (1 + 2*covered*covered*covered)
	if d.relation.Kind != catalog.Table {
		f.Kind, weight = d.relation.Kind, weight*viewShare
	}
	note(name, weight)
	note(wordsOf(comment), inComment)
	f.Comment, f.EstimatedRows = terminal.Head(comment, commentLength), d.estimatedRows()
	fits := map[string]float64{}
	for _, column := range d.relation.Columns {
		fit := note(wordsOf(column.Name), inColumn) + note(wordsOf(d.prose(column.Comment)), inComment)
		if fit > 0 {
			name := d.Dialect().PasteName(column.Name)
			f.Columns, fits[name] = append(f.Columns, name), fit
		}
	}
	slices.SortStableFunc(f.Columns, func(a, b string) int { return cmp.Compare(fits[b], fits[a]) })
	f.Columns = f.Columns[:min(len(f.Columns), mostColumns)]
	return f
}

// wordsOf splits prose, snake_case and camelCase into words in lower case.
func wordsOf(text string) []string {
	words := wordPattern.FindAllString(text, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

// likeness is 1 for two forms of one word, less where one is a part or an abbreviation of the other, and else 0.
func likeness(term, word string) float64 {
	term, word = stem(term), stem(word)
	switch {
	case term == word:
		return 1
	case len(term) >= 4 && strings.Contains(word, term), len(term) == 3 && strings.HasPrefix(word, term):
		return 0.6
	case len(word) >= 3 && strings.HasPrefix(term, word):
		return 0.4
	}
	return 0
}

// stem drops the commonest English endings.
func stem(word string) string {
	for _, ending := range [...]string{"ies", "ing", "ed", "es", "s", "e", "y"} {
		root, cut := strings.CutSuffix(word, ending)
		if cut && len(root) >= 3 && !strings.HasSuffix(word, "ss") {
			return root
		}
	}
	return word
}
