package analyzer

import "slices"

// orderedSet keeps the order of arrival, and needs no map while it is small.
type orderedSet[T comparable] struct {
	items []T
	index map[T]bool
}

func (s *orderedSet[T]) has(item T) bool {
	return s.index[item] || s.index == nil && slices.Contains(s.items, item)
}

// addNew adds an item, and reports whether it was absent.
func (s *orderedSet[T]) addNew(item T) bool {
	known := len(s.items)
	s.add(item)
	return len(s.items) > known
}

func (s *orderedSet[T]) add(items ...T) {
	const small = 32
	for _, item := range items {
		if s.has(item) {
			continue
		}
		if s.items == nil {
			s.items = make([]T, 0, 4)
		}
		s.items = append(s.items, item)
		if s.index != nil {
			s.index[item] = true
		} else if len(s.items) > small {
			s.index = make(map[T]bool, 2*small)
			for _, known := range s.items {
				s.index[known] = true
			}
		}
	}
}
