package pii

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/locksql/locksql/analyzer/catalog"
)

const (
	ruleFormat = 1
	ruleHeader = `# PII rules for locksql. A column is schema.table.column; * may fill, start or end a part.
# [[mask]] hides a column, [[plain]] lets it steer a read, [[allow]] also turns the detectors off.
format = 1
`
)

type ruleFile struct {
	Format *int `toml:"format"`
	Masks  []struct {
		Column  *string  `toml:"column"`
		Columns []string `toml:"columns"`
		Mode    string   `toml:"mode"`
	} `toml:"mask"`
	Allows []ruleEntry `toml:"allow"`
	Plains []ruleEntry `toml:"plain"`
}

type ruleEntry struct {
	Column  *string  `toml:"column"`
	Columns []string `toml:"columns"`
}

// ParseRules reads a rule file. An empty one holds no rule.
func ParseRules(data []byte) (Rules, error) {
	var file ruleFile
	if err := toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")))).DisallowUnknownFields().Decode(&file); err != nil {
		return Rules{}, err
	}
	if file.Format != nil && *file.Format != ruleFormat {
		return Rules{}, fmt.Errorf("the rules are in format %d, and this locksql reads format %d", *file.Format, ruleFormat)
	}
	var rules Rules
	for i, entry := range file.Masks {
		patterns, patternErr := ruleEntry{entry.Column, entry.Columns}.patterns()
		mode, modeErr := parseMode(entry.Mode)
		if err := cmp.Or(patternErr, modeErr); err != nil {
			return Rules{}, entryError(MaskRule, i, err)
		}
		for _, pattern := range patterns {
			rules.Masks = append(rules.Masks, Mask{Column: pattern, Mode: mode})
		}
	}
	var allowErr, plainErr error
	rules.Allows, allowErr = patternsOf(AllowRule, file.Allows)
	rules.Plains, plainErr = patternsOf(PlainRule, file.Plains)
	if err := cmp.Or(allowErr, plainErr); err != nil {
		return Rules{}, err
	}
	return rules.With(Rules{}), nil
}

func entryError(kind RuleKind, index int, err error) error {
	return fmt.Errorf("[[%s]] number %d: %w", kind, index+1, err)
}

func patternsOf(kind RuleKind, entries []ruleEntry) (all []Pattern, err error) {
	for i, entry := range entries {
		patterns, err := entry.patterns()
		if err != nil {
			return nil, entryError(kind, i, err)
		}
		all = append(all, patterns...)
	}
	return all, nil
}

func (e ruleEntry) patterns() (patterns []Pattern, err error) {
	texts := e.Columns
	if e.Column != nil {
		texts = append(texts, *e.Column)
	}
	if texts == nil {
		return nil, errors.New("it has no column or columns key")
	}
	patterns = make([]Pattern, len(texts))
	for i, text := range texts {
		if patterns[i], err = ParsePattern(text); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

func parseMode(text string) (catalog.MaskMode, error) {
	switch mode := catalog.MaskMode(strings.ToLower(strings.TrimSpace(text))); mode {
	case "", catalog.MaskRedact, catalog.MaskPartial, catalog.MaskEmail:
		return mode, nil
	}
	return "", fmt.Errorf("unknown mode %q (want redact, partial or email)", text)
}

// AppendRules returns a rule file with the additions that it lacks at its end.
// Every byte that was there stays, comments included. An empty file gets a header.
func AppendRules(file []byte, additions Rules) ([]byte, error) {
	present, err := ParseRules(file)
	if err != nil {
		return nil, err
	}
	var tail strings.Builder
	if len(file) == 0 {
		tail.WriteString(ruleHeader)
	}
	missing := present.With(additions).Without(present)
	if missing.Len() > 0 && len(file) > 0 && !bytes.HasSuffix(file, []byte("\n")) {
		tail.WriteString("\n")
	}
	for _, mask := range missing.Masks {
		fmt.Fprintf(&tail, "\n[[mask]]\ncolumn = %s\n", quoteTOML(mask.Column))
		if mask.Mode != catalog.MaskRedact {
			fmt.Fprintf(&tail, "mode = %q\n", mask.Mode)
		}
	}
	for _, column := range missing.Allows {
		fmt.Fprintf(&tail, "\n[[allow]]\ncolumn = %s\n", quoteTOML(column))
	}
	if len(missing.Plains) > 0 {
		tail.WriteString("\n[[plain]]\ncolumns = [\n")
		for _, column := range missing.Plains {
			fmt.Fprintf(&tail, "  %s,\n", quoteTOML(column))
		}
		tail.WriteString("]\n")
	}
	text := tail.String()
	if bytes.Contains(file, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	grown := append(bytes.Clone(file), text...)
	if _, err := ParseRules(grown); err != nil {
		return nil, fmt.Errorf("the rules cannot be added (a list written as mask = [...] must become [[mask]] tables first): %w", err)
	}
	return grown, nil
}

// quoteTOML escapes whatever a reader of the file could not see.
func quoteTOML(pattern Pattern) string {
	quoted := []byte{'"'}
	for _, r := range pattern {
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
