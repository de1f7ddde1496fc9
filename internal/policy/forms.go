package policy

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
)

const (
	maxText  = 4096
	maxItems = 1024
	maxName  = 64
)

// form is how a type of value is written in a file. No error quotes the value.
type form[T any] struct {
	read func(files.Node) (T, error)
	// encode is nil for a value that is written as it is.
	encode func(T) any
}

// isUnset treats blank text as an absent key, as in `user = ""`.
func isUnset(node files.Node) bool {
	if !node.IsText() {
		return !node.Present()
	}
	value, _ := node.Text()
	return strings.TrimSpace(value) == ""
}

// checkText is the check that every string of a profile passes.
func checkText(value string) error {
	switch {
	case len(value) > maxText:
		return fmt.Errorf("longer than %d bytes", maxText)
	case files.HoldsSecret(value):
		return files.ErrSecret
	case strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }):
		return errors.New("it holds a control or invisible character")
	}
	return nil
}

// textual reads a string, without the spaces around it, and parses it.
func textual[T any](parse func(string) (T, error)) form[T] {
	return form[T]{read: func(node files.Node) (parsed T, err error) {
		value, err := node.Text()
		if err != nil {
			return parsed, err
		}
		value = strings.TrimSpace(value)
		if err = checkText(value); err == nil {
			parsed, err = parse(value)
		}
		if err != nil {
			return parsed, node.Errorf("%w", err)
		}
		return parsed, nil
	}}
}

var (
	text         = textual(func(value string) (string, error) { return value, nil })
	hostName     = textual(parseHost)
	hostOrSocket = textual(parseHostOrSocket)
	vaultPath    = textual(parseVaultPath)
	setName      = textual(func(value string) (string, error) { return strings.ToLower(value), checkName(value) })
	functionName = textual(parseFunctionName)
	detector     = textual(func(value string) (pii.Detector, error) {
		return parseChoice(value, (^pii.Detectors(0)).Names())
	})
	tier        = textual(parseTier)
	boolean     = form[bool]{read: files.Node.Bool}
	cost        = form[float64]{read: readCost}
	commandLine = form[[]string]{read: readCommand}
)

func choice[T ~string](choices ...T) form[T] {
	return textual(func(value string) (T, error) { return parseChoice(value, choices) })
}

func parseChoice[T ~string](value string, choices []T) (T, error) {
	chosen := T(strings.ToLower(value))
	if slices.Contains(choices, chosen) {
		return chosen, nil
	}
	names := make([]string, len(choices))
	for i, name := range choices {
		names[i] = string(name)
	}
	closest := refusal.Closest(value, slices.Values(names))
	if closest != "" {
		return "", fmt.Errorf("want %s; did you mean %s?", files.Alternatives(names), closest)
	}
	return "", fmt.Errorf("want %s", files.Alternatives(names))
}

func setOf[T cmp.Ordered](item form[T]) form[[]T] {
	return form[[]T]{
		read: func(node files.Node) ([]T, error) {
			items, err := readList(node, item.read)
			return sortedSet(items), err
		},
		encode: func(items []T) any { return append([]T{}, items...) },
	}
}

func readList[T any](node files.Node, read func(files.Node) (T, error)) (items []T, err error) {
	nodes, err := node.List()
	if err != nil {
		return nil, err
	}
	if len(nodes) > maxItems {
		return nil, node.Errorf("more than %d items", maxItems)
	}
	for _, node := range nodes {
		item, err := read(node)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func whole[T int | int64](least, most T) form[T] {
	return form[T]{read: func(node files.Node) (T, error) {
		value, err := node.Int()
		if err == nil && (value < int64(least) || value > int64(most)) {
			err = node.Errorf("want a number from %d to %d", least, most)
		}
		return T(value), err
	}}
}

func readCost(node files.Node) (float64, error) {
	const most = 1e18
	value, err := node.Float()
	// Written so that NaN fails too.
	inRange := value >= 0 && value <= most
	if err == nil && !inRange {
		err = node.Errorf("want a number from 0 (off) to %g", most)
	}
	return max(value, 0), err
}

// duration is a time from least to a day.
func duration(least time.Duration) form[time.Duration] { return durations(least, day, false) }

func durationOrOff(least, most time.Duration) form[time.Duration] {
	return durations(least, most, true)
}

func durations(least, most time.Duration, canBeOff bool) form[time.Duration] {
	read := func(node files.Node) (time.Duration, error) {
		written, _ := node.Text()
		if number, err := node.Int(); err == nil && number == 0 {
			written = "0"
		}
		value, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(written), "")))
		switch {
		case err != nil:
			return 0, node.Errorf(`want a duration in quotes, with its unit: "500ms", "30s", "20m", "1h30m"`)
		case value >= least && value <= most, value == 0 && canBeOff:
			return value, nil
		case canBeOff:
			return 0, node.Errorf("want 0 (off), or from %s to %s", ShortDuration(least), ShortDuration(most))
		}
		return 0, node.Errorf("want from %s to %s", ShortDuration(least), ShortDuration(most))
	}
	return form[time.Duration]{read: read, encode: func(value time.Duration) any { return ShortDuration(value) }}
}

// ShortDuration writes 1h for 1h0m0s.
func ShortDuration(value time.Duration) string {
	if value == 0 {
		return "0"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(value.String())
}

const lettersAndDigits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func madeOf(value, signs string) bool {
	return value != "" && strings.Trim(value, lettersAndDigits+signs) == ""
}

// checkName accepts the names of profiles and rule sets, which become file names.
func checkName(name string) error {
	if len(name) > maxName || !madeOf(name, "_.-") || name[0] == '.' || name[0] == '-' || files.HoldsSecret(name) {
		return fmt.Errorf("a name is 1 to %d letters, digits, _, . and -, and starts with neither . nor -", maxName)
	}
	return nil
}

func parseHostOrSocket(value string) (string, error) {
	if strings.HasPrefix(value, "/") {
		return value, nil
	}
	return parseHost(value)
}

func parseHost(value string) (string, error) {
	if address, err := netip.ParseAddr(strings.Trim(value, "[]")); err == nil {
		return address.String(), nil
	}
	if strings.ContainsAny(value, ":@/") {
		return "", errors.New("want a host name or an address alone; the port, " +
			"the user and the database have keys of their own")
	}
	if len(value) > 253 || !madeOf(value, "_.-") || value[0] == '-' {
		return "", errors.New("want a host name in ASCII, or an address")
	}
	return strings.ToLower(value), nil
}

func parseVaultPath(value string) (string, error) {
	if value[0] == '-' || value[0] == '/' || strings.ContainsFunc(value, unicode.IsSpace) {
		return "", errors.New("want a path such as database/creds/reporting, with no space and no leading - or /")
	}
	return value, nil
}

func parseFunctionName(value string) (string, error) {
	if value != "" && strings.Trim(value, "+-*/<>=~!@#%^&|?") == "" {
		return value, nil
	}
	parts := strings.Split(value, ".")
	if len(parts) > 2 || slices.ContainsFunc(parts, func(part string) bool { return !madeOf(part, "_$") }) {
		return "", errors.New("want a function's name or schema.name, in letters, digits and _, " +
			"without parentheses; or an operator")
	}
	return strings.ToLower(value), nil
}

func parseTier(value string) (syntax.Tier, error) {
	var parsed syntax.Tier
	err := parsed.UnmarshalText([]byte(strings.ToLower(value)))
	return parsed, err
}
