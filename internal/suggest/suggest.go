// Package suggest finds the word that a user meant.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest gives the known word that is most like a mistyped one.
func Nearest(word string, known []string) (nearest string) {
	best := -1
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); best < 0 || d < best {
			nearest, best = candidate, d
		}
	}
	return nearest
}
