package mapping

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/itchyny/gojq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
)

func compiled(t testing.TB, text string) *Expr {
	e, err := Scope{Vars: item.Object{"cdn": "https://cdn"}}.Compile(text)
	require.NoError(t, err, text)
	return e
}

// evaluate gives the JSON of the result, or "error: " and the message.
func evaluate(t testing.TB, text, input string) string {
	in, err := item.Decode([]byte(input))
	require.NoError(t, err)
	v, err := compiled(t, text).One(in)
	if err != nil {
		return "error: " + err.Error()
	}
	out, err := item.Encode(v)
	require.NoError(t, err)
	return string(out)
}

// expect takes expressions and their results. A result that starts with ! is part of an error.
func expect(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got := evaluate(t, text, "null")
		if phrase, fails := strings.CutPrefix(want, "!"); fails {
			assert.Contains(t, got, "error: ", text)
			assert.Contains(t, got, phrase, text)
		} else {
			assert.Equal(t, want, got, text)
		}
	}
}

func TestValuesPassThroughExactly(t *testing.T) {
	const input = `{"a":9007199254740993,"b":12345678901234567.89,"c":null,"d":[],"e":1.50}`
	for _, text := range []string{".", "{a, b, c, d, e}", "with_entries(.)", ". + {}", "tojson | fromjson"} {
		assert.Equal(t, input, evaluate(t, text, input), text)
	}
	assert.Equal(t, `"9007199254740994"`, evaluate(t, `"\(.a + 1)"`, input))
}

func TestOneNeedsExactlyOneValue(t *testing.T) {
	expect(t, map[string]string{"empty": "!no value", "1, 2": "!several", "repeat(1)": "!several", `error("why")`: "!why", "$vars.cdn": `"https://cdn"`})
	_, err := compiled(t, "[1]").Object(nil)
	assert.ErrorContains(t, err, "[1], not an object")
}

func TestAllTakesNamedVariablesAndIsBounded(t *testing.T) {
	e, err := Scope{}.Compile("$a, $b", "a", "b")
	require.NoError(t, err)
	got, err := e.All(nil, 1, 2)
	require.NoError(t, err)
	assert.Equal(t, []any{1, 2}, got)

	got, err = compiled(t, "repeat(1)").run(nil, nil, nil, 10)
	require.NoError(t, err)
	assert.Len(t, got, 10)
}

func TestAnEndlessExpressionIsStopped(t *testing.T) {
	e := compiled(t, "def f: f; f")
	_, err := e.evaluate(evaluation{limitDivisor: 5000}, nil, 1)
	require.ErrorIs(t, err, errTooSlow)
	// As after two overruns, when the limit is short.
	e.overruns.Store(&overruns{2, errTooSlow})
	_, err = e.One(nil)
	assert.ErrorIs(t, err, errTooSlow)
}

func TestJQReachesNeitherEnvironmentNorFiles(t *testing.T) {
	t.Setenv("JETFERRY_TEST_TOKEN", "hunter2")
	expect(t, map[string]string{"env": "{}", "$ENV": "{}", "$ENV.JETFERRY_TEST_TOKEN": "null", `"${JETFERRY_TEST_TOKEN}"`: `"${JETFERRY_TEST_TOKEN}"`})
	for _, text := range []string{"input", "[inputs]", "input_filename", `import "go" as $f; $f`, `include "m"; .`} {
		_, err := Scope{}.Compile(text)
		assert.Error(t, err, text)
	}
}

func TestSharedInputIsNeverChanged(t *testing.T) {
	const input = `{"a":{"n":1.10},"s":"É"}`
	in, err := item.Decode([]byte(input))
	require.NoError(t, err)
	e := compiled(t, `.a.n |= decimal_add(1) | .s |= (lower | sub("é"; "e")) | del(.a.x) | .v = ($vars | .x = 1)`)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			v, err := e.One(in)
			assert.NoError(t, err)
			assert.Equal(t, `{"a":{"n":2.10},"s":"e","v":{"cdn":"https://cdn","x":1}}`, item.Preview(v))
		})
	}
	group.Wait()
	assert.Equal(t, input, item.Preview(in))
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) value(depth int) any {
	if depth == 0 || g.IntN(6) == 0 {
		return []any{nil, false, "a", 1, []any{"a"}, json.Number("1.50"), json.Number("9007199254740993"), json.Number("1E+2")}[g.IntN(8)]
	}
	obj := item.Object{}
	for range g.IntN(5) {
		obj[g.pick("a", "b", "", "a b", "if")] = g.value(depth - 1)
	}
	return obj
}

// expression favours what the shortcut takes, and what looks most like that.
func (g generator) expression(depth int) string {
	if depth == 0 || g.IntN(3) == 0 {
		text := g.pick(".", ".a", ".b", `."a b"`, `.""`, ".if", `.["a"]`, `."\("a")"`, "..", "$vars", "null", `"a"`, `""`, `"x\(.a)\n\(.b.a)"`, `"\(.)"`, `"\("\(.a)")"`, `@json "\(.a)"`, "(.a)", "(def a: .b; a)")
		for text[0] == '.' && text != "." && text != ".." && g.IntN(3) == 0 {
			text += g.pick(".a", ".b", `."a b"`, `.""`, "?", "[]", "[0]", `["b"]`, "[1:]", " | .a", " // .b")
		}
		return text
	}
	entries := make([]string, g.IntN(4))
	for i := range entries {
		key := g.pick("a", "b", `"a"`, `"a b"`, `""`, "if", "a", "b", `"\(.b)"`, "$vars", `("a")`)
		if entries[i] = key; key[0] == '(' || g.IntN(2) == 0 {
			entries[i] += ": " + g.expression(depth-1)
		}
	}
	return "{" + strings.Join(entries, ", ") + "}" + g.pick("", "", "", "", "", ".a", "?", " + {b}", " | {b: .a}")
}

func TestShortcutsAgreeWithJQ(t *testing.T) {
	g, taken, narrowed := generator{rand.New(rand.NewPCG(1, 2))}, 0, 0
	for range 3000 {
		text := g.expression(2)
		e := compiled(t, text)
		query, err := gojq.Parse(text)
		require.NoError(t, err)
		plain, err := gojq.Compile(query, gojq.WithVariables([]string{"$vars"}))
		require.NoError(t, err)
		fields := []string{g.pick("a", "b", "", "vars"), g.pick("a", "a b", "if")}
		only := e.Only(fields)
		if only.String() != e.String() {
			narrowed++
		}
		for range 4 {
			input := g.value(3)
			results := plain.Run(input, e.scope.Vars)
			want, some := results.Next()
			_, failed := want.(error)
			more := false
			if some && !failed {
				_, more = results.Next()
			}
			got, err := e.One(input)
			if !some || failed || more {
				require.Error(t, err, "%s on %v", text, input)
				continue
			}
			require.NoError(t, err, "%s on %v", text, input)
			require.Equal(t, want, got, "%s on %v", text, input)
			if e.shortcut != nil {
				taken++
			}
			if whole, ok := want.(item.Object); ok {
				part, err := only.Object(input)
				require.NoError(t, err, "%s on %v", text, input)
				require.False(t, slices.ContainsFunc(fields, func(name string) bool {
					_, inWhole := whole[name]
					_, inPart := part[name]
					return inWhole != inPart || !assert.ObjectsAreEqual(whole[name], part[name])
				}), "%q of %s on %v", fields, text, input)
			}
		}
	}
	assert.Greater(t, taken, 1000)
	assert.Greater(t, narrowed, 100)
}

func TestPath(t *testing.T) {
	path, ok := compiled(t, `.data."the items"`).Path()
	assert.True(t, ok)
	assert.Equal(t, []string{"data", "the items"}, path)
	for _, text := range []string{".a[]", ".a?", ".a | .b", ".a[0]"} {
		_, ok := compiled(t, text).Path()
		assert.False(t, ok, text)
	}
}
