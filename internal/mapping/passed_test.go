package mapping

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPassesFindsOnlyUnchangedCopies(t *testing.T) {
	for text, want := range map[string]string{
		`.`: "a", `{a}`: "a", `{"a": ."b c"}`: "b c", `del(.b) | .c |= 1`: "a", `{x: .b} | {a: .x}`: "b", `. + {b: 1}`: "a",
		`{b}`: "", `{a: (.a + 1)}`: "", `{a: .b.c}`: "", `{a, a: 1}`: "", `.a |= 1`: "", `.b`: "", `{a, (.k): 1}`: "",
		`with_entries(.value += 1)`: "", `.b as $a | {$a}`: "", `def del(f): {a: 1}; del(.b)`: "", `def del(f): {a: 1}; . | del(.b)`: "",
	} {
		from, _ := compiled(t, text).Passes("a")
		assert.Equal(t, want, from, text)
	}
}
