package mapping

import (
	"bufio"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/regex"
)

var regexCases = flag.String("regex-cases", "testdata/regex.jsonl", "lines of [expression, results], where the results are those of jq, or null for an error")

// The results are those of jq 1.7.1 with Oniguruma 6.9.10.
func TestRegexesGiveWhatJQGives(t *testing.T) {
	file, err := os.Open(*regexCases)
	require.NoError(t, err)
	defer file.Close()
	cases := 0
	for lines := bufio.NewScanner(file); lines.Scan(); cases++ {
		line, err := item.Decode(lines.Bytes())
		require.NoError(t, err)
		text, results := line.([]any)[0].(string), line.([]any)[1]
		got := evaluate(t, "["+text+"]", "null")
		if strings.HasPrefix(got, "error: ") && results == nil {
			continue
		}
		want, err := item.Encode(results)
		require.NoError(t, err)
		if got != string(want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
	assert.Greater(t, cases, 300)
}

func TestRegexesThatJQLacksOrGetsWrong(t *testing.T) {
	expect(t, map[string]string{
		// Go's spellings, which jq refuses or takes for plain letters.
		`"é1" | capture("(?P<letter>\\pL)")`: `{"letter":"é"}`,
		`"é\u000b" | test("\\xe9\\v")`:       "true",
		`"aaa" | sub("(?U)a+"; "b")`:         `"baa"`,
		`"ab" | test("(?:^)?b")`:             "true",
		// jq 1.7 repeats an empty match for each byte of a character, and empties its groups.
		`"é😀" | gsub(""; "-")`:                  `"-é-😀-"`,
		`"ab" | capture("(?=(?<x>a))(?<y>z)?")`: `{"x":"a","y":null}`,
		// jq takes an unknown escape for its letter, which hides a mistake.
		`"h" | test("\\h")`:             `!\h is not supported`,
		`"aa" | test("(a)\\g<1>")`:      `!\g is not supported`,
		`"a" | test("(?~b)")`:           "!(?~ is not supported",
		`"a" | test("(?=a)a"; "l")`:     "!the flag l",
		`"a" | test("\\p{Klingon}")`:    "!no known property",
		`"a" | test("(a)\\2")`:          `!invalid regular expression "(a)\\2"`,
		`"a" | test("(" * 5000)`:        "!nested too deeply",
		`"a" | test("\\w" * 5000)`:      "!too large",
		`null | test("a")`:              "!null (null) cannot be matched",
		`def test(x): "mine"; test("")`: `"mine"`,
		`_splice(1)`:                    "!internal",
	})
}

func TestNoTextMakesARegexHang(t *testing.T) {
	expect(t, map[string]string{
		`"word " * 500 + "!" | test("^(\\w+\\s?)+$")`:                    "false",
		`"é" * 20000 | gsub("é"; "e") | length`:                          "20000",
		`"é" * 20000 | [match("(?<=é)"; "g").offset] | last`:             "20000",
		`"ab\n" * 20000 | match("^(.|\n)*").length`:                      "60000",
		`"a" * 60000 + "b" | match("[bc]{1}x{0,999}$").offset`:           "60000",
		`"a" * 50 + "!" | try test("^(?=a)(a|aa)+(a|aa)+$") catch "hid"`: "!" + regex.ErrTooSlow.Error(),
	})
	for _, text := range []string{`"a" * 200000 | gsub("a.*b|a"; "")`, `"a" * 500000 | test("a{0,999}[bc]")`} {
		_, err := compiled(t, text).evaluate(evaluation{limitDivisor: 50}, nil, 1)
		assert.ErrorIs(t, err, errTooSlow, text)
	}
}

func TestOnlyRegexesChangeTheMeaningOfAnExpression(t *testing.T) {
	for text, uses := range map[string]bool{`{a: (.a | gsub("x"; ""))}`: true, `split("x"; null)`: true, `split("x")`: false, `{test, sub: "match"}`: false} {
		e := compiled(t, text)
		assert.Equal(t, uses, e.UsesRegex(), text)
		assert.Equal(t, uses, e.Meaning() != e.String(), text)
	}
}
