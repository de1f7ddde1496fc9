package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

const (
	// maxSteps bounds the work on one statement or definition.
	maxSteps = 4 << 20
	// maxFields bounds the columns of any result; no engine allows more.
	maxFields = 4096
	// maxToken bounds how much of a name a refusal repeats.
	maxToken = 128
)

// walker analyses one statement, or one definition that the database stores.
// A refusal unwinds it as a panic, up to catchRefusal.
type walker struct {
	binder
	// statement is nil while a definition is read.
	statement *syntax.Statement
	options   Options
	result    *Analysis
	// reviewing says that the statement is a reviewed read.
	reviewing bool
	// nesting counts the definitions being read beneath a statement.
	nesting int
	// precomputed says that the definition's expressions do not run when other columns are read.
	precomputed bool

	readFacts
	named orderedSet[*catalog.Relation]
	// reading is the innermost CTE being read, and cteDepth how many are.
	reading      *cte
	cteDepth     int
	placeholders []placeholder
	// recursions counts the recursive CTEs being read.
	recursions int
	// lastSelect is the scope of the SELECT that ended last.
	lastSelect *scope
	// keyFilter is a unique column that the statement compares with a constant.
	keyFilter *column
	// impure names the functions called that may have an effect, and so must not run early.
	impure   orderedSet[string]
	ownTypes ownTypes
	system   systemFacts
}

// catchRefusal runs a walk and returns its refusal, if any. A fault in the walk refuses too.
func catchRefusal(walk func()) (refused *refusal.Refusal) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *refusal.Refusal:
			refused = cause
		default:
			refused = refusal.New(refusal.Policy, "the analyzer failed on this statement, which is a bug: %v", cause)
		}
	}()
	walk()
	return nil
}

func (w *walker) warn(warning string) {
	if !slices.Contains(w.result.Warnings, warning) {
		w.result.Warnings = append(w.result.Warnings, warning)
	}
}

// outputs describes the rows that come back.
func (w *walker) outputs(fields []field) {
	w.result.Outputs = make([]Output, len(fields))
	total := 0
	for i := range fields {
		total += len(fields[i].sources)
	}
	w.spend(total)
	// One allocation holds every output's two lists.
	room := make([]catalog.ColumnName, 2*total)
	names, demotes := room[:0:total], room[total:total]
	for i := range fields {
		f := &fields[i]
		if f.is(pastDetectors) && !f.masked() {
			w.steer(&f.value, "computed by a definition")
		}
		traced := len(f.sources) > 0 && !f.is(untraced|fromTrustedCode)
		out := Output{Mask: f.mask, Allowed: traced, Numeric: traced, Stored: len(f.sources) == 1 && f.isStored()}
		if f.masked() {
			out.Paths = f.plainPaths()
			out.Referable = f.comparable() && !f.is(computedByView) && out.Paths == nil
		}
		if !f.guessed && !f.relabelled {
			out.Label = f.name
		}
		// Text that is made of numbers alone holds no match, unless a view adds some of its own.
		start, onlyTyped := len(names), traced && !f.is(throughView)
		for _, source := range f.sources {
			names = append(names, source.name)
			out.Allowed = out.Allowed && source.allowed
			out.Numeric, onlyTyped = out.Numeric && source.numeric, onlyTyped && source.typed
			if out.Stored && source.finding.Empty && !source.allowed && !f.masked() {
				out.Empty = &source.scanned
			} else {
				w.result.NeedsScan = w.result.NeedsScan || source.needsScan()
			}
			// Numbers that were joined into text can look like anything.
			canMatch := !source.typed && !source.allowed && (out.Stored || !source.numeric)
			if canMatch && (source.class == catalog.Plain || source.paths != nil) {
				demotes = append(demotes, source.name)
			}
		}
		out.Allowed = out.Allowed || onlyTyped
		if len(demotes) > 0 {
			out.Demotes, demotes = slices.Clip(demotes), demotes[len(demotes):]
		}
		scrubOutput(&f.value, &out)
		out.Sources = slices.Clip(names[start:])
		w.result.Outputs[i] = out
	}
}

// report fills in what the walk has gathered.
func (w *walker) report() {
	result := w.result
	result.Relations, result.Calls = w.relations.items, w.calls.items
	result.Causes = w.causes.items
	result.NeedsScan = result.NeedsScan || slices.ContainsFunc(w.compared.items, (*column).needsScan) ||
		slices.ContainsFunc(result.Causes, func(cause Cause) bool { return cause.Unscanned })
	result.Named = w.named.items
	result.OnlyStructure = w.system.read && result.Tier == syntax.TierRead && !result.Explain && result.Inert() &&
		len(result.Named) == 0 && !result.Reviewed
	var filteredBy orderedSet[catalog.Name]
	for _, relation := range result.Named {
		filteredBy.add(relation.FilteredBy...)
	}
	result.FilteredBy = filteredBy.items
	slices.SortFunc(result.Sensitive, func(a, b syntax.Span) int { return a.Start - b.Start })
	result.Sensitive = slices.Compact(result.Sensitive)
}
