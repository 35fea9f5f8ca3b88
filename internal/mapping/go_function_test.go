package mapping

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
)

type person struct {
	Name string   `json:"name"`
	Age  *int     `json:"age,omitempty"`
	Tags []string `json:"tags"`
}

func same[T any](v T) T { return v }

func testScope(t testing.TB) Scope {
	var s Scope
	for name, fn := range map[string]any{
		"slug":    func(title string) string { return strings.ToLower(strings.ReplaceAll(title, " ", "-")) },
		"cut":     func(title string, most int) (string, error) { return title[:most], nil },
		"fail":    func(any) (any, error) { return nil, context.Canceled },
		"garbled": func(any) (any, error) { return nil, errors.New("a\xff") },
		"spoil":   func(v map[string]any) any { v["a"].([]any)[0] = "spoiled"; return v },
		"bad":     func(i int) any { return []any{math.NaN(), "\xff", json.Number("true"), make(chan int)}[i] },
		"as_any":  same[any], "as_int": same[int64], "as_byte": same[uint8], "as_float": same[float64], "as_number": same[json.Number],
		"as_big": same[*big.Int], "as_pointer": same[*string], "as_person": same[person], "as_time": same[time.Time], "as_counts": same[map[int]int],
	} {
		f, err := NewFunction(name, "v1", fn)
		require.NoError(t, err)
		s.Functions = append(s.Functions, f)
	}
	return s
}

func TestFunctionsConvertExactlyOrFail(t *testing.T) {
	scope := testScope(t)
	for text, want := range map[string]string{
		`"A b" | slug`:                   `"a-b"`,
		`"abc" | cut(1 + 1)`:             `"ab"`,
		`[2.0, 1e3, -0, 6 / 2 | as_int]`: `[2,1000,0,3]`,
		`-9223372036854775808 | as_int`:  `-9223372036854775808`,
		`[0.1, 2.50, 1e300 | as_float]`:  `[0.1,2.5,1e+300]`,
		`.big | as_any`:                  `[123456789012345678901234567890,{"a":0.10000000000000000000010}]`,
		`.big[0] | [as_big, as_number]`:  `[123456789012345678901234567890,123456789012345678901234567890]`,
		`[null, "a" | as_pointer]`:       `[null,"a"]`,
		`{name: "a", x: 1} | as_person`:  `{"name":"a","tags":[]}`,
		`{"1": 2} | as_counts`:           `{"1":2}`,
		`"2020-01-02T03:04:05Z"|as_time`: `"2020-01-02T03:04:05Z"`,
		`{a} | [spoil, .]`:               `[{"a":["spoiled"]},{"a":[1]}]`,
		`try fail catch .`:               `"fail: context canceled"`,
		`try garbled catch .`:            "\"garbled: a\uFFFD\"",
		`"a" | cut(5)? // "short"`:       `"short"`,
		`null | slug`:                    `slug: the input is null: it does not fit the Go type string: null needs a pointer`,
		`5 | slug`:                       `slug: the input is 5: it does not fit the Go type string`,
		`"a" | cut(1.5)`:                 `cut: argument 1 is 1.5: it does not fit the Go type int: the number is not whole`,
		`"1" | as_int`:                   `as_int: the input is "1": it does not fit the Go type int64`,
		`"1" | as_number`:                `as_number: the input is "1": it does not fit the Go type json.Number: a number is needed`,
		`9223372036854775808 | as_int`:   `as_int: the input is 9223372036854775808: it does not fit the Go type int64: the number is out of range`,
		`-1 | as_byte`:                   `as_byte: the input is -1: it does not fit the Go type uint8: the number is out of range`,
		`9007199254740993 | as_float`:    `as_float: the input is 9007199254740993: it does not fit the Go type float64: the number would lose digits, which json.Number keeps`,
		`{tags: [null]} | as_person`:     `as_person: the input is {"tags":[null]}: its /tags/0 does not fit the Go type string: null needs a pointer`,
		`null | as_time`:                 `as_time: the input is null: it does not fit the Go type time.Time: null needs a pointer`,
		`"a" | cut(5)`:                   `cut: panic: runtime error: slice bounds out of range [:5] with length 1`,
		`0 | bad`:                        `bad: the result is not JSON: unsupported value: NaN`,
		`1 | bad`:                        `bad: the result is not JSON: jsontext: invalid UTF-8`,
		`2 | bad`:                        `bad: the result is not JSON: json.Number("true") is not a number`,
		`3 | bad`:                        `bad: the result is not JSON: the Go type chan int has no JSON form`,
		`reduce range(40) as $i (1; [., .]) | try as_any catch 0`: errTooLarge.Error(),
	} {
		e, err := scope.Compile(text)
		require.NoError(t, err, text)
		input, err := item.Decode([]byte(`{"a":[1],"big":[123456789012345678901234567890,{"a":0.10000000000000000000010}]}`))
		require.NoError(t, err)
		v, err := e.One(input)
		if err != nil {
			assert.EqualError(t, err, want, text)
			continue
		}
		got, err := item.Encode(v)
		require.NoError(t, err, text)
		assert.Equal(t, want, string(got), text)
	}
}

func TestAFunctionsErrorCannotEndTheRun(t *testing.T) {
	e, err := testScope(t).Compile("fail")
	require.NoError(t, err)
	_, err = e.One(nil)
	require.Error(t, err)
	assert.NotErrorIs(t, err, context.Canceled)
}

func TestBadFunctionsAreRefused(t *testing.T) {
	for _, name := range []string{"", "a-b", "1a", "a b", "a::b", "$a", "_ref", "if", "and", "def", "null", "true", "map", "test", "env", "input", "not", "ref", "lower", "decimal_add"} {
		_, err := NewFunction(name, "v1", same[any])
		assert.ErrorContains(t, err, "name", name)
	}
	_, err := NewFunction("f", "", same[any])
	assert.ErrorContains(t, err, "the version is empty")
	for _, fn := range []any{
		nil, 5, (func(any) any)(nil), time.Now, func(any) {}, func(any) error { return nil }, func(any) (a, b any) { return },
		func(...any) any { return nil }, same[chan int], func(context.Context, string) string { return "" },
	} {
		_, err := NewFunction("f", "v1", fn)
		assert.ErrorContains(t, err, `jq function "f": `, "%T", fn)
	}
	scope := testScope(t)
	_, err = scope.Compile("slug(1)")
	assert.EqualError(t, err, "function not defined: slug/1")
	scope.Functions = append(scope.Functions, scope.Functions[0])
	_, err = scope.Compile(".")
	assert.ErrorContains(t, err, "registered twice")
}

func TestOnlyCalledFunctionsCount(t *testing.T) {
	scope := testScope(t)
	for text, want := range map[string]string{
		`.slug, {slug}, "slug"`:                ``,
		`"\(slug)" | cut(1) | slug`:            ` # cut "v1" # slug "v1"`,
		`def slug: 1; def f(fail): fail; slug`: ``,
		`(def slug: 1; slug), slug`:            ` # slug "v1"`,
	} {
		e, err := scope.Compile(text)
		require.NoError(t, err)
		assert.Equal(t, e.String()+want, e.Meaning())
	}
}

func TestNarrowedExpressionsKeepTheirFunctions(t *testing.T) {
	e, err := testScope(t).Compile(`{a: "\(.x) \(.y | slug)", b: ref("m"; .y | slug; 0), c: as_any}`)
	require.NoError(t, err)
	input := item.Object{"y": "A"}
	record, err := e.Object(input)
	require.NoError(t, err)
	assert.Equal(t, []NullText{{Field: "a", Value: `"null a"`, Source: ".x"}}, e.NullTexts(input, nil, record))
	record, err = e.Referring().Record(input, func(_ string, id item.Identity) (any, bool) { return string(id), true })
	require.NoError(t, err)
	assert.Len(t, record, 1)
	assert.Contains(t, record["b"], "a")
}

func TestVariablesRead(t *testing.T) {
	for text, want := range map[string]string{
		`"query($a: ID)"`:                 "",
		`{$a, x: "\($b)"}`:                "a b",
		`{$b: 1}`:                         "b",
		`1 as $a | [$a, $b]`:              "b",
		`(1 as $a | $a), $a`:              "a",
		`. as {$a, ($b): [$c]} | $a + $c`: "b",
		`def f($a): $a; f($b)`:            "b",
		`reduce $a as $b ($c; $b)`:        "a c",
		`foreach 1 as $a ($a; 2; $b)`:     "a b",
		`label $a | 1, break $a`:          "",
	} {
		e, err := Scope{}.Compile(text, "a", "b", "c")
		require.NoError(t, err, text)
		assert.Equal(t, want, strings.Join(e.VariablesRead(), " "), text)
	}
}
