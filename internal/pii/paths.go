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

// AppendPaths appends what is shown of a masked JSON cell. That follows from its open paths alone, so every
// object ends in one redacted member, whether or not it has others, and an array ends at its last open part.
func AppendPaths(dst []byte, open []catalog.JSONPath, value []byte, cut bool) []byte {
	if cut {
		return append(dst, Redacted...)
	}
	filter := pathFilter{open: open, out: dst}
	if !gjson.ValidBytes(value) || !filter.value(gjson.ParseBytes(value), "", 0) {
		return append(dst, `{`+redactedMember+`}`...)
	}
	return filter.out
}

const (
	redactedMember = `"` + Redacted + `": "` + Redacted + `"`
	// maxJSONDepth bounds the work on arrays in arrays; what lies deeper is hidden.
	maxJSONDepth = 16
)

type pathFilter struct {
	open []catalog.JSONPath
	out  []byte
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
	return false
}

func (f *pathFilter) object(object gjson.Result, path catalog.JSONPath, depth int) (shown bool) {
	f.out = append(f.out, '{')
	object.ForEach(func(key, member gjson.Result) bool {
		start := len(f.out)
		f.out = append(append(append(f.out, '"'), key.Str...), `": `...)
		if catalog.IsPathKey(key.Str) && f.value(member, path.Child(key.Str), depth+1) {
			f.out, shown = append(f.out, ", "...), true
		} else {
			f.out = f.out[:start]
		}
		return true
	})
	f.out = append(f.out, redactedMember+"}"...)
	return shown
}

// array keeps each element in its place, since an index can be used to extract it.
func (f *pathFilter) array(array gjson.Result, path catalog.JSONPath, depth int) (shown bool) {
	f.out = append(f.out, '[')
	separator, end := "", len(f.out)
	array.ForEach(func(_, element gjson.Result) bool {
		f.out, separator = append(f.out, separator...), ", "
		start := len(f.out)
		if f.value(element, path, depth+1) {
			shown, end = true, len(f.out)
		} else {
			f.out = append(f.out[:start], `"`+Redacted+`"`...)
		}
		return true
	})
	f.out = append(f.out[:end], ']')
	return shown
}
