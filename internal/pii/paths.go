package pii

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/locksql/locksql/analyzer/catalog"
)

// PlainPath makes one path of a JSON column plain.
type PlainPath struct {
	Column Pattern          `json:"column"`
	Path   catalog.JSONPath `json:"path"`
}

// AppendPaths appends what is shown of a masked JSON cell: the open paths, and
// one redacted member in each object for all its others, so that neither their
// keys nor their number shows. It reports whether anything was hidden.
func AppendPaths(dst []byte, open []catalog.JSONPath, value []byte, cut bool) (out []byte, hid bool) {
	if cut || !gjson.ValidBytes(value) {
		return append(dst, Redacted...), true
	}
	filter := pathFilter{open: open, out: dst}
	shown := filter.value(gjson.ParseBytes(value), "", 0)
	if !filter.hid {
		return append(dst, value...), false
	}
	if !shown {
		return append(dst, `{`+redactedMember+`}`...), true
	}
	return filter.out, true
}

const (
	redactedMember = `"` + Redacted + `": "` + Redacted + `"`
	// maxJSONDepth bounds the work on arrays in arrays; what lies deeper is hidden.
	maxJSONDepth = 16
)

type pathFilter struct {
	open []catalog.JSONPath
	out  []byte
	hid  bool
}

// value appends the value at a path, and reports whether any of it is open.
func (f *pathFilter) value(value gjson.Result, path catalog.JSONPath, depth int) (shown bool) {
	switch {
	case path.Within(f.open):
		f.out = append(f.out, value.Raw...)
		return true
	case depth > maxJSONDepth || !slices.ContainsFunc(f.open, path.Contains):
	case value.IsObject():
		return f.object(value, path, depth)
	case value.IsArray():
		return f.array(value, path, depth)
	}
	f.hid = true
	return false
}

func (f *pathFilter) object(object gjson.Result, path catalog.JSONPath, depth int) (shown bool) {
	f.out = append(f.out, '{')
	dropped := false
	object.ForEach(func(key, member gjson.Result) bool {
		start := len(f.out)
		if shown {
			f.out = append(f.out, ", "...)
		}
		f.out = append(append(f.out, key.Raw...), ": "...)
		if catalog.IsPathKey(key.Str) && f.value(member, path.Child(key.Str), depth+1) {
			shown = true
		} else {
			f.out, f.hid, dropped = f.out[:start], true, true
		}
		return true
	})
	if dropped {
		f.out = append(f.out, ", "+redactedMember...)
	}
	f.out = append(f.out, '}')
	return shown
}

// array keeps each element in its place, since an index can be used to extract it.
func (f *pathFilter) array(array gjson.Result, path catalog.JSONPath, depth int) (shown bool) {
	f.out = append(f.out, '[')
	separator := ""
	array.ForEach(func(_, element gjson.Result) bool {
		f.out, separator = append(f.out, separator...), ", "
		start := len(f.out)
		if f.value(element, path, depth+1) {
			shown = true
		} else {
			f.out, f.hid = append(f.out[:start], `"`+Redacted+`"`...), true
		}
		return true
	})
	f.out = append(f.out, ']')
	return shown
}
