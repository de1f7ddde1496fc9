package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// A name is beyond doubt when the catalog gives it to a column in FROM, and it stands in a clause that reads rows:
// the select list, FROM or WHERE. Any other name stands for all that it could mean: columns and aliases, in its own
// query and in every query around it. That includes a name which a subquery gives its column, since engines do not
// always keep those. No engine's tie-breaks are modelled.

// binder finds what the names in one text mean. It knows nothing of hidden values: the walker, which embeds it,
// applies the rules to what it finds. Its methods are in the files whose names start with bind.
type binder struct {
	*Analyzer
	sql string
	// owner is the relation whose definition is being read; nil for a statement.
	owner *table
	steps int
	// outermostRead is the depth of the outermost scope that a name has resolved in.
	outermostRead int
	withs         []withScope
	// subqueries holds the column of each scalar subquery, after which PostgreSQL names an item.
	subqueries map[*syntax.Expr]*field
	// quotesText says that something in double quotes was no column.
	quotesText bool
}

// refusal places a refusal at the first token of span.
func (b *binder) refusal(code refusal.Code, span syntax.Span, format string, args ...any) *refusal.Refusal {
	token := ""
	for first := range syntax.Tokens(b.dialect, b.text(span)) {
		span.Start += first.Span.Start
		if first.Kind == syntax.TokenWord || first.Kind == syntax.TokenSign || first.Kind == syntax.TokenQuotedName {
			token = shortened(first.Text)
		}
		break
	}
	return refusal.New(code, format, args...).At(b.sql, span.Start, token)
}

func shortened(name string) string {
	if len(name) > maxToken {
		return string([]rune(name[:maxToken])) + "…"
	}
	return name
}

func (b *binder) text(span syntax.Span) string { return b.sql[span.Start:span.End] }

func (b *binder) spend(steps int) {
	b.steps += steps
	if b.steps > maxSteps {
		panic(refusal.New(refusal.TooComplex, "the statement takes too much work to analyse"))
	}
}

// binding is what a name may mean.
type binding struct {
	// first is the likeliest meaning, and level the scope that has it. Both are nil for an unknown name.
	first *field
	level *scope
	// others are the further meanings.
	others []*field
	// unlikely holds the fields that the name reaches only if an engine departs from its own documentation.
	unlikely []*field
	// certain says that some field is sure to have the name, and ambiguous that several in one FROM are.
	certain, ambiguous bool
	// alias says that first is an item of the select list.
	alias bool
	// forward says that it may be an item that has not been read yet.
	forward bool
	// addressIn is set when the name may be a system column that tells where a row of this table lies.
	addressIn *table
	// outermost is the depth at which the search ended, or -1 if it went through every scope.
	outermost int
}

func (found *binding) add(f *field, level *scope) {
	if found.first == nil {
		found.first, found.level = f, level
	} else {
		found.others = append(found.others, f)
	}
}

// bind searches from s outwards for a column reference.
func (b *binder) bind(s *scope, path syntax.Path) (found binding) {
	name, qualifier := path.Last().Text, path[:len(path)-1]
	for level := s; level != nil; level = level.outer {
		lists := level.rows.columns
		if len(qualifier) > 0 {
			var few [2][]field
			lists = few[:0]
			for src := range b.sourcesNamed(level, qualifier) {
				lists = append(lists, src.fields)
			}
		}
		certain, stored := b.bindColumns(&found, level, lists, name)
		if certain == 0 {
			b.bindUnlisted(&found, level, path)
		}
		found.outermost = level.depth
		// PostgreSQL reads t.name as name(t) when t has no such column, and looks no further.
		stops := len(qualifier) > 0 && len(lists) > 0 && b.does(rowsAreValues)
		found.ambiguous = certain > 1 && found.level == level && (stops || !level.sorting)
		if stops || found.ambiguous || stored && !level.sorting {
			return found
		}
		if len(qualifier) == 0 && level.block != nil {
			b.bindAliases(&found, level, name, level != s)
		}
	}
	found.outermost = -1
	return found
}

// bindColumns searches the columns of one FROM. It returns how many should have the name, and whether the catalog
// says so of one.
func (b *binder) bindColumns(found *binding, level *scope, lists [][]field, name string) (certain int, stored bool) {
	for _, fields := range lists {
		b.spend(1 + len(fields)/8)
		for i := range fields {
			f := &fields[i]
			if b.sameColumn(f.name, name) {
				found.add(f, level)
				if !f.guessed && !f.relabelled {
					certain, stored = certain+1, stored || f.storedName
				}
			}
		}
	}
	found.certain = found.certain || certain > 0
	// SQLite renames the second of two columns called a to a:1, and any that is called so already.
	renamed := b.does(numbersDuplicates) && strings.Contains(name, ":")
	for _, fields := range lists {
		for i := range fields {
			switch f := &fields[i]; {
			case f.guessed && certain > 0:
				found.unlikely = append(found.unlikely, f)
			case f.guessed, renamed, certain == 0 && b.does(ignoresAccents) && confusable(f.name, name):
				found.others = append(found.others, f)
			}
		}
	}
	return certain, stored
}

// bindAliases searches one select list.
func (b *binder) bindAliases(found *binding, level *scope, name string, fromSubquery bool) {
	outputs := level.block.outputs
	b.spend(1 + len(outputs)/8)
	for i := range outputs {
		f := &outputs[i]
		if level.seesAliases && b.sameColumn(f.name, name) {
			found.alias = found.alias || found.first == nil
			found.certain = found.certain || !f.guessed
			found.add(f, level)
		} else if b.mayBeCalled(f, name) {
			found.unlikely = append(found.unlikely, f)
		}
	}
	// MySQL lets a subquery name an item that follows it, of which nothing is known yet.
	if fromSubquery && level.seesAliases {
		found.forward = found.forward || slices.ContainsFunc(level.block.pending, func(item syntax.Item) bool {
			return confusable(item.Alias.Text, name)
		})
	}
}

// mayBeCalled reports whether any engine could give a select item this name.
func (b *binder) mayBeCalled(item *field, name string) bool {
	if b.sameColumn(item.name, name) || b.does(ignoresAccents) && confusable(item.name, name) {
		return true
	}
	// A name that is made from an expression's text is no plain word.
	return item.guessed && (item.expr == nil || isWord(item.name) || !isWord(name)) || item.relabelled && !isWord(name)
}

func isWord(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool {
		return r < 0x80 && r != '_' && r != '$' && (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9')
	})
}

var (
	rowIDNames = []string{"rowid", "oid", "_rowid_"}
	// rowAddressNames are PostgreSQL's; where a row lies follows from the size of its values.
	rowAddressNames = []string{"ctid", "xmin", "xmax", "cmin", "cmax"}
)

// bindUnlisted adds the columns that an engine has beyond the catalog's. Not every table has them, so
// they end no search.
func (b *binder) bindUnlisted(found *binding, level *scope, path syntax.Path) {
	name, at := path.Last().Text, path[0].Span
	isRowID := b.does(hasRowID) && slices.Contains(rowIDNames, lowerASCII(name))
	for src := range b.sourcesNamed(level, path[:len(path)-1]) {
		switch {
		case src.table == nil:
		case isRowID && src.lineage.rowID != nil:
			found.add(src.lineage.rowID, level)
		case b.does(hasUnlistedColumns) && src.lineage.opaque && level.outer != nil && !isBooleanName(name):
			panic(b.refusal(refusal.MaskUncertain, at, "%s may be a hidden column of %s", shortened(name), src.name).
				WithHint("qualify it with an alias of its own table"))
		case b.does(hasRowAddress) && slices.Contains(rowAddressNames, name):
			found.addressIn = src.table
			found.add(&field{name: name, value: value{size: fixedSize}}, level)
		case b.does(hasRowAddress) && name == "tableoid", b.does(hasKeyAlias) && confusable(name, "_rowid"):
			panic(b.refusal(refusal.SystemObject, at, "%s is a column of the server's own", name).
				WithHint("name the table's key or partition column"))
		}
	}
}

func isBooleanName(name string) bool {
	return equalFoldASCII(name, "true") || equalFoldASCII(name, "false")
}

// maySelect reports whether a select item may have this name, or be a column that has.
func (b *binder) maySelect(item *field, name string) bool {
	if item.ref != nil {
		return b.mayBeCalled(item, name) || b.mayBeCalled(item.ref, name)
	}
	if item.expr == nil {
		return true
	}
	core, _ := keyCore(item.expr)
	return b.mayBeCalled(item, name) || core.Kind == syntax.Column ||
		core.Kind == syntax.Boolean && b.does(booleansAreNames)
}

// namesOutput reports whether a key is just the position or the certain name of an output.
func (b *binder) namesOutput(outputs []field, key *syntax.Expr) bool {
	if key.Kind != syntax.Column || len(key.Path) > 1 {
		return key.Kind == syntax.Number
	}
	return slices.ContainsFunc(outputs, func(f field) bool { return !f.guessed && b.sameColumn(f.name, key.Path[0].Text) })
}
