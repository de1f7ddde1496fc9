package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/locksql/locksql/internal/files"
)

// setting is a key's field in a Profile, with its type hidden.
type setting interface {
	// read sets the field from the node, or to its default where the node says nothing.
	read(p *Profile, node files.Node) error
	// encoded is the value as TOML and JSON hold it.
	encoded(p *Profile) any
	isZero(p *Profile) bool
	isDefault(p *Profile) bool
	same(a, b *Profile) bool
	copy(p, from *Profile)
	// setFormer gives the key the value that it had in effect before it existed, and isFormer
	// reports that it holds it. Both are false for a key that declares none.
	setFormer(p *Profile) bool
	isFormer(p *Profile) bool
	reset(p *Profile)
	// tighten moves p's value as far toward proposed's as needs no review.
	tighten(p, proposed *Profile)
	loosensWhen() string
}

// field needs a direction, so no key can be added without one. A nil usual means the zero value.
func field[T any](at func(*Profile) *T, form form[T], direction direction[T], usual func(*Profile) T) typedSetting[T] {
	if usual == nil {
		usual = func(*Profile) (zero T) { return zero }
	}
	return typedSetting[T]{at: at, form: form, direction: direction, usual: usual}
}

type typedSetting[T any] struct {
	at        func(*Profile) *T
	form      form[T]
	direction direction[T]
	usual     func(*Profile) T
	former    func(*Profile) T
}

// formerly declares the value that behaves as the releases without this key did. A new key needs one
// if its default allows more than they did. It is for guard keys, which an approved policy always spells out.
func (s typedSetting[T]) formerly(value func(*Profile) T) setting {
	s.former = value
	return s
}

func (s typedSetting[T]) setFormer(p *Profile) bool {
	if s.former != nil {
		*s.at(p) = s.former(p)
	}
	return s.former != nil
}

func (s typedSetting[T]) isFormer(p *Profile) bool {
	return s.former != nil && reflect.DeepEqual(*s.at(p), s.former(p))
}

func (s typedSetting[T]) read(p *Profile, node files.Node) (err error) {
	if isUnset(node) {
		s.reset(p)
		return nil
	}
	*s.at(p), err = s.form.read(node)
	return err
}

func (s typedSetting[T]) encoded(p *Profile) any {
	if s.form.encode == nil {
		return *s.at(p)
	}
	return s.form.encode(*s.at(p))
}

func (s typedSetting[T]) isZero(p *Profile) bool    { return reflect.ValueOf(*s.at(p)).IsZero() }
func (s typedSetting[T]) isDefault(p *Profile) bool { return reflect.DeepEqual(*s.at(p), s.usual(p)) }
func (s typedSetting[T]) same(a, b *Profile) bool   { return reflect.DeepEqual(*s.at(a), *s.at(b)) }
func (s typedSetting[T]) copy(p, from *Profile)     { *s.at(p) = *s.at(from) }
func (s typedSetting[T]) reset(p *Profile)          { *s.at(p) = s.usual(p) }
func (s typedSetting[T]) loosensWhen() string       { return s.direction.loosensWhen }

func (s typedSetting[T]) tighten(p, proposed *Profile) {
	*s.at(p) = s.direction.unreviewed(*s.at(p), *s.at(proposed))
}

// direction says which changes of a value are loosenings.
type direction[T any] struct {
	loosensWhen string
	// unreviewed returns what may be in force when the files go from old to proposed.
	unreviewed func(old, proposed T) T
}

const whenChanged = "changed"

func anyChange[T any]() direction[T] {
	return direction[T]{whenChanged, func(old, _ T) T { return old }}
}

func raised[T cmp.Ordered]() direction[T] {
	return direction[T]{"raised", func(old, proposed T) T { return min(old, proposed) }}
}

func lowered[T cmp.Ordered]() direction[T] {
	return direction[T]{"lowered", func(old, proposed T) T { return max(old, proposed) }}
}

// raisedOrOff is for a limit that zero turns off.
func raisedOrOff[T ~int64 | ~float64]() direction[T] {
	return direction[T]{"raised or turned off", func(old, proposed T) T {
		if old == 0 || proposed == 0 {
			return max(old, proposed)
		}
		return min(old, proposed)
	}}
}

// toward takes the values from the strictest to the loosest.
func toward[T comparable](order ...T) direction[T] {
	return direction[T]{fmt.Sprintf("moved toward `%v`", order[len(order)-1]), func(old, proposed T) T {
		rank := slices.Index(order, proposed)
		if rank >= 0 && rank < slices.Index(order, old) {
			return proposed
		}
		return old
	}}
}

func unlessTo[T comparable](strictest T) direction[T] {
	return direction[T]{fmt.Sprintf("changed, except to `%v`", strictest), func(old, proposed T) T {
		if proposed == strictest {
			return proposed
		}
		return old
	}}
}

func unlessRemoved[T any]() direction[[]T] {
	return direction[[]T]{"changed, except removed", func(old, proposed []T) []T {
		if proposed == nil {
			return nil
		}
		return old
	}}
}

func itemRemoved[T cmp.Ordered]() direction[[]T] {
	return direction[[]T]{
		"a name is removed", func(old, proposed []T) []T { return sortedSet(slices.Concat(old, proposed)) },
	}
}

func itemAdded[T cmp.Ordered]() direction[[]T] {
	return direction[[]T]{"a name is added", func(old, proposed []T) []T {
		return sortedSet(slices.DeleteFunc(slices.Clone(old), func(item T) bool {
			return !slices.Contains(proposed, item)
		}))
	}}
}

// sortedSet is nil for an empty list, so that equal sets are deeply equal.
func sortedSet[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
