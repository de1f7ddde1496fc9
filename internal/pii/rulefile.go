package pii

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/files"
)

const (
	ruleFormat = 1
	ruleHeader = `# PII rules for locksql. A column is schema.table.column; * may fill, start or end a part.
# [[mask]] hides a column, [[plain]] lets it steer a read, [[allow]] also turns the detectors off.
version = 1
`
)

var ruleKeys = []string{string(MaskRule), string(AllowRule), string(PlainRule)}

// ParseRules reads a rule file. An empty one holds no rule. Errors start with
// ":LINE:", for the caller to put the file's path before.
func ParseRules(data []byte) (Rules, error) {
	root, err := files.ParseTOML("", data)
	if err != nil {
		return Rules{}, err
	}
	return DecodeRules(root)
}

// DecodeRules reads a rule set from a document, or from a part of one.
func DecodeRules(root files.Node) (rules Rules, err error) {
	fields, err := root.Document("version", ruleFormat, ruleKeys...)
	if err != nil {
		return Rules{}, err
	}
	for _, kind := range []RuleKind{MaskRule, AllowRule, PlainRule} {
		entries, err := fields[string(kind)].List()
		if err != nil {
			return Rules{}, err
		}
		for _, entry := range entries {
			if err := rules.decodeEntry(kind, entry); err != nil {
				return Rules{}, err
			}
		}
	}
	return rules.With(Rules{}), nil
}

func (r *Rules) decodeEntry(kind RuleKind, entry files.Node) error {
	keys := []string{"column", "columns"}
	switch kind {
	case MaskRule:
		keys = append(keys, "mode")
	case PlainRule:
		keys = append(keys, "paths")
	default:
	}
	fields, err := entry.Fields(keys...)
	if err != nil {
		return err
	}
	mode, modeErr := decodeMode(fields["mode"])
	paths, pathsErr := decodePaths(fields["paths"])
	columns, err := fields["columns"].List()
	if err := cmp.Or(modeErr, pathsErr, err); err != nil {
		return err
	}
	if fields["column"].Present() {
		columns = append(columns, fields["column"])
	} else if !fields["columns"].Present() {
		return entry.Errorf(`want column = "schema.table.column", or a list in columns`)
	}
	for _, column := range columns {
		text, err := column.Text()
		if err != nil {
			return err
		}
		pattern, err := ParsePattern(text)
		switch {
		case err != nil:
			return column.Errorf("%w", err)
		case kind == MaskRule:
			r.Masks = append(r.Masks, Mask{Column: pattern, Mode: mode})
		case kind == AllowRule:
			r.Allows = append(r.Allows, pattern)
		case fields["paths"].Present(): // An empty list opens nothing.
			for _, path := range paths {
				r.Paths = append(r.Paths, PlainPath{Column: pattern, Path: path})
			}
		default:
			r.Plains = append(r.Plains, pattern)
		}
	}
	return nil
}

func decodePaths(node files.Node) (paths []catalog.JSONPath, err error) {
	entries, err := node.List()
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		text, err := entry.Text()
		if err != nil {
			return nil, err
		}
		path, err := catalog.ParseJSONPath(text)
		if err != nil {
			return nil, entry.Errorf("%w", err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func decodeMode(node files.Node) (catalog.MaskMode, error) {
	text, err := node.Text()
	switch mode := catalog.MaskMode(strings.ToLower(strings.TrimSpace(text))); mode {
	case "", catalog.MaskRedact, catalog.MaskPartial, catalog.MaskEmail:
		return mode, err
	}
	return "", node.Errorf("unknown mode %.20q (want redact, partial or email)", text)
}

// AppendRules returns a rule file with the additions that it lacks at its end.
// The text that was there stays, comments included, as UTF-8. An empty file gets a header.
func AppendRules(file []byte, additions Rules) ([]byte, error) {
	root, err := files.ParseTOML("", file)
	if err != nil {
		return nil, err
	}
	present, err := DecodeRules(root)
	if err != nil {
		return nil, err
	}
	missing := present.With(additions).Without(present)
	if missing.Len() == 0 && len(file) > 0 {
		return file, nil
	}
	if file, err = files.Text(file); err != nil {
		return nil, err
	}
	// A file may spell a heading in any letter case, but in one only.
	fields, _ := root.Document("version", ruleFormat, ruleKeys...)
	heading := func(kind RuleKind) string { return cmp.Or(fields[string(kind)].Key(), string(kind)) }
	var tail strings.Builder
	if len(file) == 0 {
		tail.WriteString(ruleHeader)
	}
	if len(file) > 0 && !bytes.HasSuffix(file, []byte("\n")) {
		tail.WriteString("\n")
	}
	for _, mask := range missing.Masks {
		fmt.Fprintf(&tail, "\n[[%s]]\ncolumn = %s\n", heading(MaskRule), quoteTOML(mask.Column))
		if mask.Mode != catalog.MaskRedact {
			fmt.Fprintf(&tail, "mode = %q\n", mask.Mode)
		}
	}
	for _, column := range missing.Allows {
		fmt.Fprintf(&tail, "\n[[%s]]\ncolumn = %s\n", heading(AllowRule), quoteTOML(column))
	}
	if len(missing.Plains) > 0 {
		fmt.Fprintf(&tail, "\n[[%s]]\ncolumns = [\n", heading(PlainRule))
		for _, column := range missing.Plains {
			fmt.Fprintf(&tail, "  %s,\n", quoteTOML(column))
		}
		tail.WriteString("]\n")
	}
	for rest := missing.Paths; len(rest) > 0; {
		column := rest[0].Column
		var paths []string
		for ; len(rest) > 0 && rest[0].Column == column; rest = rest[1:] {
			paths = append(paths, quoteTOML(rest[0].Path))
		}
		fmt.Fprintf(&tail, "\n[[%s]]\ncolumn = %s\n", heading(PlainRule), quoteTOML(column))
		fmt.Fprintf(&tail, "paths = [%s]\n", strings.Join(paths, ", "))
	}
	text := tail.String()
	if bytes.Contains(file, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	grown := slices.Concat(file, []byte(text))
	if _, err := ParseRules(grown); err != nil {
		const advice = "a list written as mask = [...] must become [[mask]] tables first"
		return nil, fmt.Errorf("the rules cannot be added (%s): %w", advice, err)
	}
	return grown, nil
}

// AppendedPlains returns the plain rules of a file that are laid out exactly as AppendRules
// writes them. They came from a scan's proposal; the human wrote all the others.
func AppendedPlains(file []byte) (rules Rules) {
	lists := regexp.MustCompile(`(?m)^\[\[plain]]\r?\ncolumns = \[\r?\n(?:  ".*",\r?\n)+]`).FindAll(file, -1)
	rules, _ = ParseRules(bytes.Join(lists, []byte("\n"))) // What does not parse is not in force either.
	return rules
}

// DropRules returns a rule file without some rules, and those that it could take out: the ones laid out exactly as
// AppendRules writes them. It leaves the file as it is if anything else would change.
func DropRules(file []byte, rules Rules) (edited []byte, dropped Rules) {
	if rules.Len() == 0 {
		return file, Rules{}
	}
	unwanted := map[string]bool{}
	for _, rule := range rules.List() {
		unwanted[string(rule.Kind)+quoteTOML(rule.Column)] = true
	}
	entry := regexp.MustCompile(`(?m)^(?:column = |  )(".*"),?\r?\n`)
	table := regexp.MustCompile(`(?m)^\[\[(\w+)]]\r?\n(?:column = ".*"|columns = \[\r?\n(?:  ".*",\r?\n)+])\r?\n(?:\r?\n|\z)`)
	edited = table.ReplaceAllFunc(file, func(text []byte) []byte {
		kind := string(text[len("[["):bytes.IndexByte(text, ']')])
		text = entry.ReplaceAllFunc(text, func(line []byte) []byte {
			if unwanted[kind+string(entry.FindSubmatch(line)[1])] {
				return nil
			}
			return line
		})
		if !entry.Match(text) {
			return nil
		}
		return text
	})
	before, _ := ParseRules(file)
	after, err := ParseRules(edited)
	if dropped = before.Without(after); err != nil || after.Without(before).Len()+dropped.Without(rules).Len() > 0 {
		return file, Rules{}
	}
	return edited, dropped
}

// quoteTOML escapes whatever a reader of the file could not see.
func quoteTOML[Text ~string](text Text) string {
	quoted := []byte{'"'}
	for _, r := range string(text) {
		switch {
		case r == '"' || r == '\\':
			quoted = append(quoted, '\\', byte(r))
		case invisible(r):
			quoted = fmt.Appendf(quoted, `\U%08X`, r)
		default:
			quoted = append(quoted, string(r)...)
		}
	}
	return string(quoted) + `"`
}
