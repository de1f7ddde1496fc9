package analyzer

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Analyzer judges statements against one catalog and one policy. It is safe for concurrent use.
type Analyzer struct {
	catalog *catalog.Catalog
	config  Config
	dialect syntax.Dialect
	engine  behaviour
	// tables is keyed by tableKey.
	tables map[catalog.Name]*table
	// tracing is held while a relation's lineage is first worked out.
	tracing sync.Mutex
	// graph is made for the first write.
	graph func() *effect.Graph
	// The rest is worked out for the first read of the server's own state that needs it.
	systemTables sync.Map
	personal     func() *personalLiterals
	sizesTell    func() bool
}

// New returns an analyzer. Neither the catalog nor the config's answers may change afterwards.
func New(c *catalog.Catalog, config Config) *Analyzer {
	a := &Analyzer{catalog: c, config: config, dialect: c.Engine.Dialect(), engine: engines[c.Engine]}
	a.tables = make(map[catalog.Name]*table, len(c.Relations))
	a.graph = sync.OnceValue(func() *effect.Graph { return effect.NewGraph(c) })
	a.personal = sync.OnceValue(a.findPersonalLiterals)
	a.sizesTell = sync.OnceValue(func() bool { return slices.ContainsFunc(c.Relations, a.Telling) })
	tables := make([]table, len(c.Relations))
	for i, relation := range c.Relations {
		tables[i].Relation = relation
		a.tables[a.tableKey(relation.Name)] = &tables[i]
	}
	for i := range tables {
		for k := range tables[i].ForeignKeys {
			key := &tables[i].ForeignKeys[k]
			target := a.table(key.Target)
			if target != nil {
				target.references = append(target.references, reference{key, &tables[i]})
			}
		}
		for _, name := range tables[i].Parents {
			parent := a.table(name)
			if parent != nil {
				tables[i].parents = append(tables[i].parents, parent)
				parent.children = append(parent.children, &tables[i])
			}
		}
	}
	return a
}

// Analyze parses a statement and judges it. Its error is a *refusal.Refusal.
func (a *Analyzer) Analyze(sql string, unmask bool) (*Analysis, error) {
	statement, err := syntax.Parse(a.dialect, sql)
	if err != nil {
		return nil, err
	}
	return a.AnalyzeParsed(statement, Options{Unmask: unmask})
}

// Options say how one statement is judged.
type Options struct {
	// Unmask lifts the usage rules and the counts, though outputs keep their masks.
	Unmask bool
	// Review lifts them too, for a read whose rows a human sees before the agent does.
	Review bool
	// Whole lets a read have any LIMIT or none.
	Whole bool
	// SystemColumns asks the engine for the columns of one of its own relations. Without it, they are refused.
	SystemColumns func(quotedName string) ([]catalog.Column, error)
}

// AnalyzeParsed judges a statement of the catalog's dialect, and leaves its tree unchanged.
func (a *Analyzer) AnalyzeParsed(statement *syntax.Statement, options Options) (*Analysis, error) {
	var own ownTypes
	var steered orderedSet[site]
	for steps := 0; ; {
		result := &Analysis{Tier: statement.Tier, Verb: statement.Verb, Explain: statement.Explain}
		w := &walker{binder: binder{Analyzer: a, sql: statement.SQL, steps: steps}, statement: statement, result: result}
		w.options, w.ownTypes, w.system.steered = options, own, steered
		refused := catchRefusal(w.walk)
		switch {
		case w.system.failure != nil:
			return nil, w.system.failure
		case refused != nil:
			return nil, refused
		case len(w.system.steered.items) > len(steered.items):
			steered, steps = w.system.steered, w.steps
		case w.ownTypes.passedOver && w.mayHoldOwnTypes():
			own.assumed = true
		case result.Pinned != nil && len(result.Counts)+len(result.Matches)+result.Tests > 0:
			own.unpinned = true
		default:
			return result, nil
		}
	}
}

// Column returns a column's class and mask, or zero values for an unknown column.
func (a *Analyzer) Column(name catalog.ColumnName) (catalog.Class, catalog.MaskMode) {
	t := a.table(catalog.Name{Schema: name.Schema, Table: name.Table})
	if t == nil {
		return "", ""
	}
	f := a.fieldNamed(a.lineage(t).fields, name.Column)
	switch {
	case t.Extension != "" && builtin.System(a.catalog.Engine, "extension:"+t.Extension, t.Table) != nil:
		return catalog.Plain, "" // as it is read as one of the server's own
	case f == nil:
		return "", ""
	case f.masked():
		return catalog.Masked, f.mask
	case f.hidden():
		return catalog.Unvetted, ""
	}
	return catalog.Plain, ""
}

// Resolve finds a relation as a statement naming it would, or Counters for one of those. Its error is a *refusal.Refusal.
func (a *Analyzer) Resolve(name string) (*catalog.Relation, error) {
	path, err := syntax.ParseName(a.dialect, name)
	if err != nil {
		return nil, err
	}
	_, entry, _ := a.findSystem(path)
	if entry != nil && (entry.Class == builtin.Counter || slices.Contains(entry.Words, "*:counter")) {
		return Counters, nil
	}
	var found *table
	b := &binder{Analyzer: a, sql: name}
	if refused := catchRefusal(func() { found = b.resolve(path) }); refused != nil {
		return nil, refused
	}
	return found.Relation, nil
}

// KnownFunction reports whether name is a built-in of some engine.
func KnownFunction(name string) bool { return builtin.Known(strings.ToLower(name)) }

func (w *walker) walk() {
	statement, options := w.statement, w.options
	if statement.Tier > w.config.Tier {
		panic(w.refusal(refusal.Tier, statement.Span, "%s needs tier %s, and this profile has tier %s",
			strings.Replace(statement.Verb, "SELECT", "a write inside WITH", 1),
			statement.Tier, w.config.Tier).
			WithHint("the human can raise it; propose that with request tier=%s", statement.Tier))
	}
	if statement.Tier > syntax.TierRead {
		w.refuseMarker()
	}
	w.findPlaceholders()
	w.reviewing = options.Review && statement.Query != nil
	top := scope{exempt: (options.Unmask || w.reviewing) && (statement.Query == nil || statement.Tier == syntax.TierRead)}
	var outputs []field
	switch {
	case statement.Query != nil:
		outputs = w.read(top, statement)
	case statement.Show != nil:
		w.show(top, statement.Show)
	case statement.Write != nil:
		w.write(top, statement)
	default:
		w.command(statement)
	}
	var edits []edit
	definesView := statement.Command != nil && statement.Command.Object == "VIEW"
	switch {
	case w.reviewing:
		w.result.Reviewed, w.result.NeedsHuman = true, true
		if !statement.Explain {
			edits = w.reviewOutputs(outputs)
		}
	case !definesView && (!options.Unmask || statement.Query == nil):
		edits = w.fixOrder(statement, outputs)
	}
	edits = append(w.systemEdits(), edits...)
	if statement.Analyze {
		w.result.Timed = w.edited(append(slices.Clip(edits), edit{syntax.Span{End: statement.Query.Span.Start}, ""}))
	}
	if statement.Explain {
		edits = append(edits, w.explain(statement)...)
	}
	w.result.Run = w.edited(edits)
	w.checkPlaceholders()
	w.report()
	// A driver's SELECT 1, like its look at the structure, holds no row of any table.
	if options.Whole && statement.Query != nil && len(w.result.Relations) == 0 && w.result.Inert() && !w.result.NeedsHuman {
		w.result.OnlyStructure = true
	}
}

func (w *walker) read(top scope, statement *syntax.Statement) []field {
	fields := w.query(top, statement.Query)
	if !statement.Explain {
		w.limit(statement)
		w.outputs(fields)
	} else if statement.Query.Limit != nil && statement.Query.Offset == nil {
		w.result.Limit, _ = wholeNumber(statement.Query.Limit)
	}
	return fields
}

// limit checks the top-level LIMIT of a read.
func (w *walker) limit(statement *syntax.Statement) {
	q := statement.Query
	limit, literal := int64(0), false
	if q.Limit != nil {
		limit, literal = wholeNumber(q.Limit)
	}
	switch {
	case w.options.Whole && !literal:
		limit = unknownOffset
	case w.options.Whole:
	case q.Limit == nil || q.Limit.Kind == syntax.Null:
		panic(refusal.New(refusal.NoLimit, "a read needs a top-level LIMIT").At(w.sql, statement.Span.End, ""))
	case !literal:
		panic(w.refusal(refusal.NoLimit, q.Limit.Span, "the top-level LIMIT must be a whole number, written in digits"))
	case limit > w.config.MaxRows:
		panic(w.refusal(refusal.LimitTooHigh, q.Limit.Span, "the LIMIT is above limits.max_rows (%d)", w.config.MaxRows).
			WithHint("use LIMIT %d or less", w.config.MaxRows))
	}
	w.result.Limit = limit
	if q.Offset != nil {
		w.result.Offset, literal = wholeNumber(q.Offset)
		if !literal {
			w.result.Offset = unknownOffset
		}
	}
}

// unknownOffset stands for a computed OFFSET or LIMIT, which may be any number of rows.
const unknownOffset = 1 << 53

// wholeNumber reads a literal made of digits alone, capped at 2^53.
func wholeNumber(e *syntax.Expr) (int64, bool) {
	// Some drivers quote every value.
	if e.Kind != syntax.Number && e.Kind != syntax.String || e.Name == "" || strings.Trim(e.Name, "0123456789") != "" {
		return 0, false
	}
	n, _ := strconv.ParseInt(e.Name, 10, 64) // out of range gives the largest value
	return min(n, unknownOffset), true
}
