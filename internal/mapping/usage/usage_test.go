package usage

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/mapping"
)

// describe marks a list with [], a length with # and a use of the whole with *.
func describe(f *Field) string {
	text := map[bool]string{true: "[]"}[f.List] + map[bool]string{true: "#"}[f.Measured] + map[bool]string{true: "*"}[f.Whole]
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(f.Fields)) {
		fields = append(fields, name+describe(f.Fields[name]))
	}
	for _, name := range f.replaced {
		fields = append(fields, "-"+name)
	}
	if fields == nil {
		return text
	}
	return text + "(" + strings.Join(fields, " ") + ")"
}

func TestUsesAreFollowed(t *testing.T) {
	for jq, want := range map[string]string{
		`.`:                                  "*",
		`{a, "b:c", d: .e["@f"]}`:            "(a* b:c* e(@f*))",
		`[.a[].b, .c[0], .d[-1], .e[:10]]`:   "(a[](b*) c[]* d[]* e*)",
		`(.a // []) | map(.b) | join(",")`:   "(a[](b*))",
		`.a | length`:                        "(a#)",
		`.a[] | length`:                      "(a[]*)",
		`[.a[]] | length`:                    "(a[])",
		`[.a] | flatten | map(.b)`:           "(a[](b*))",
		`[.a, .b] | flatten`:                 "(a* b*)",
		`if .a and .b != null then .c end.d`: "(a b c(d*) d*)",
		`select(.a == "x") | "\(.b)"`:        "(a* b*)",
		`.a as $x | .b[] | {$x, y: .c}`:      "(a* b[](c*))",
		`. as {a: [$x], $b} | $x.c + $b`:     "(a[](c*) b*)",
		`{x: .a, y: .b} | .x[]`:              "(a[]* b)",
		`.a |= split(",") | .a[]`:            "(a*)",
		`del(.a, .b) | .c = .d["#text"]`:     "*(d(#text*) -a -b -c)",
		`[del(.a), .]`:                       "*",
		`.a | to_entries | map(.value.b)`:    "(a*)",
		`.[.a]`:                              "*(a*)",
		`ref("m"; .a)`:                       "(a*)",
		`.a | sub("(?<x>.)"; .x)`:            "(a*)",
		`.a | sort_by(.b) | first | .c`:      "(a[](b* c*))",

		`reduce .a[] as $x ({}; .[$x.k] = $x.v)`:                                        "(a[](k* v*))",
		`def list: if type == "array" then . else [.] end; [.a | list[] | .b]`:          "(a[](b*))",
		`.a | if type == "object" then .["#text"] else . end`:                           "(a*(#text*))",
		`def meta($k; f): .m[] | select(.k == $k) | f; meta(.a; .v)`:                    "(a* m[](k* v*))",
		`def deep: if .next then .next | deep else .v end; .a | deep`:                   "(a(next* v*))",
		`{n: (if (.a | type) == "array" then .a | length else 1 end), any: (.b != [])}`: "(a[]# b[])",
	} {
		e, err := mapping.Scope{}.Compile(jq)
		require.NoError(t, err, jq)
		var a Analysis
		a.Evaluate(e, a.Row())
		assert.Equal(t, want, describe(&a.Field), jq)
	}
}

func TestAGoFunctionUsesItsWholeInputAndArguments(t *testing.T) {
	pad, err := mapping.NewFunction("pad", "v1", func(v, _ any) any { return v })
	require.NoError(t, err)
	e, err := mapping.Scope{Functions: []mapping.Function{pad}}.Compile(`pad(.a.b) | .c`)
	require.NoError(t, err)
	var a Analysis
	a.Evaluate(e, a.Row())
	assert.Equal(t, "*(a(b*))", describe(&a.Field))
	assert.Equal(t, []string{"a"}, a.Required())
}
