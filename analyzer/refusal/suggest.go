package refusal

import (
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxSuggested bounds the work that a made-up name can cause.
const maxSuggested = 128

// Closest returns the candidate that name most likely misspells, or "" when
// none is near. Letter case is ignored.
func Closest(name string, candidates iter.Seq[string]) string {
	if len(name) > maxSuggested {
		return ""
	}
	name = strings.ToLower(name)
	best, least := "", len(name)/3+2
	for candidate := range candidates {
		if max(len(candidate)-len(name), len(name)-len(candidate)) > least {
			continue
		}
		distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		if distance < least || distance == least && candidate < best {
			best, least = candidate, distance
		}
	}
	return best
}
