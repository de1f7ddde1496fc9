package analyzer

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file recognises the extraction of a plain path from a JSON column that is otherwise
// hidden. Any form that it does not know is an ordinary computation on the hidden column.

// keyForm is how an extraction names its keys.
type keyForm uint8

const (
	// singleKeys are one argument each: 'error', 'type'. On SQLite one may be a dollarPath.
	singleKeys keyForm = iota
	// keyArray is PostgreSQL's '{error,type}'.
	keyArray
	// dollarPath is '$.error.type'.
	dollarPath
)

// extractions lists the operators and functions that take a part out of JSON. One that may
// give text must come last: a string that holds more JSON is not part of any path.
var extractions = map[string]struct {
	form      keyForm
	givesText bool
}{
	"->": {singleKeys, false}, "->>": {singleKeys, true}, "#>": {keyArray, false}, "#>>": {keyArray, true},
	"json_extract_path": {singleKeys, false}, "json_extract_path_text": {singleKeys, true},
	"jsonb_extract_path": {singleKeys, false}, "jsonb_extract_path_text": {singleKeys, true},
	"json_extract": {dollarPath, true}, "json_value": {dollarPath, true},
}

// plainPaths returns the open paths of a value that is a cell of one column, as it is stored.
func (v *value) plainPaths() []catalog.JSONPath {
	if len(v.sources) != 1 || !v.hidden() || !v.isStored() || v.is(maskedByView) {
		return nil
	}
	return v.sources[0].paths
}

// plainPath analyses e if it extracts a plain path from a hidden column.
func (w *walker) plainPath(s *scope, e *syntax.Expr) (v value, ok bool) {
	var steps []*syntax.Expr
	var keys []string
	for ; e.Kind != syntax.Column; e = e.Args[0] {
		more, isStep := w.extractedKeys(e, len(steps) == 0)
		if !isStep {
			return v, false
		}
		w.spend(1 + len(keys))
		steps, keys = append(steps, e), append(more, keys...)
	}
	found := w.lookup(s, e)
	if !catalog.JSONPath(strings.Join(keys, ".")).Within(found.plainPaths()) {
		return v, false
	}
	for _, step := range steps {
		if w.codeOf(s, step) != 0 {
			return v, false
		}
	}
	// The engine still reads the whole column, which can bear on the order of rows.
	w.hiddenRead.add(found.sources...)
	v = value{sources: []*column{found.sources[0].inPaths}, size: oneColumn, traits: computed}
	if v.sources[0].class == catalog.Unvetted {
		v.traits |= unvetted
		w.compute(s, &v, operation{}, steps[0])
	}
	return v, true
}

// codeOf returns the traits of the code that a step runs, which are zero for the engine's own.
func (w *walker) codeOf(s *scope, step *syntax.Expr) (code traits) {
	switch step.Kind {
	case syntax.Operator:
		code = w.operator(step.Name, step.Span)
	case syntax.Call:
		_, code = w.function(s, step)
	case syntax.Cast:
		code = w.castTarget(step.Type)
	default:
	}
	return code
}

// extractedKeys returns the keys that e takes from its first operand. An index into an array adds none.
func (w *walker) extractedKeys(e *syntax.Expr, isLast bool) (keys []string, ok bool) {
	extraction, known := extractions[e.Name]
	switch {
	case e.Kind == syntax.Cast:
		// Applications often keep JSON in a text column.
		return nil, !isLast && e.Args[0].Kind == syntax.Column && !e.Type.Array &&
			(e.Type.Name == "json" || e.Type.Name == "jsonb") && w.does(extractsByKeys)
	case e.Kind == syntax.Subscript && e.Name == "":
	case !known || e.Kind != syntax.Operator && e.Kind != syntax.Call || e.Clauses != nil:
		return nil, false
	}
	if len(e.Args) < 2 || extraction.givesText && !isLast || extraction.form != singleKeys && len(e.Args) > 2 {
		return nil, false
	}
	for _, argument := range e.Args[1:] {
		if argument.Kind == syntax.Cast && argument.Type.Name == "text" && argument.Args[0].Kind == syntax.String {
			argument = argument.Args[0] // PostgreSQL prints a view's literals with their type.
		}
		_, isIndex := wholeNumber(argument)
		var more []string
		switch text := argument.Name; {
		case isIndex && extraction.form == singleKeys && e.Kind != syntax.Call:
			continue
		case argument.Kind != syntax.String:
			return nil, false
		case extraction.form == keyArray && strings.HasPrefix(text, "{"):
			more = strings.Split(strings.TrimSuffix(text[1:], "}"), ",")
		case strings.HasPrefix(text, "$") && !w.does(extractsByKeys):
			more = dollarPathKeys(text)
		case extraction.form == singleKeys:
			more = []string{text}
		}
		if more == nil || slices.ContainsFunc(more, func(key string) bool { return !catalog.IsPathKey(key) }) {
			return nil, false
		}
		keys = append(keys, more...)
	}
	return keys, true
}

var dollarPathStep = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\."([^"]+)"|\.([^."\[]+)|\[(?:\d+|\*)])`)
})

// dollarPathKeys returns nil for a path with anything but keys and array indexes in it.
func dollarPathKeys(path string) []string {
	keys := []string{}
	for path = path[1:]; path != ""; {
		step := dollarPathStep().FindStringSubmatch(path)
		if step == nil {
			return nil
		}
		path = path[len(step[0]):]
		if step[0][0] == '.' {
			keys = append(keys, step[1]+step[2])
		}
	}
	return keys
}
