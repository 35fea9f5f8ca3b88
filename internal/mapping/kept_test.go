package mapping

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKeepsKnowsWhichResultsTellValuesApart(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {`.a`, `.["a"]`, `[.b, .a]`, `[.a, .b] | tojson`, `"user-\(.a)"`, `["x", (.a | tostring)]`, `if .a == "" then .a | tojson else .a end`},
		false: {
			`.b`, `.a.id`, `.a[0]`, `.a | ascii_downcase`, `.a % 10`, `.a // .b`, `"\(.a)-\(.b)"`, `[.a, .b] | join("-")`,
			`if .b then .a else 0 end`, `if .b then .a end`, `.a | tonumber`, `def tojson: 1; .a | tojson`,
		},
	} {
		for _, text := range texts {
			e, err := Scope{}.Compile(text)
			require.NoError(t, err)
			assert.Equal(t, want, e.Keeps("a"), text)
		}
	}
}
