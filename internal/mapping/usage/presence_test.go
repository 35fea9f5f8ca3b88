package usage

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/mapping"
)

// readCases gives the fields that each expression mentions, with ? after those that it does not require.
var readCases = map[string]string{
	`.`:                                   "",
	`{a, "b c", d: .e.f, (.g): .["h"]}`:   "a b_c e g h",
	`"\(.a) \(.b | .c)", @uri "\(.d)"`:    "a b d",
	`[.a[.i], -.b, .c[.j:], .d == 1]`:     "a b c d i j",
	`.a | {b, c: .d}`:                     "a",
	`.a | map(.b) | sort_by(.c)`:          "a",
	`{x: .a} | .x`:                        "a",
	`. as $r | .a[] | {b, c: $r.c}`:       "a c",
	`. as $r | .a as $r | $r.b`:           "a",
	`. as {a: $x, $b, "c": {d: $y}} | .e`: "a b c e",
	`select(.a == "x") | .b`:              "a b",
	`decimal_mul(.a; .b)`:                 "a b",
	`pick(.a, .b)`:                        "a b",
	`map_values(trim) | .a`:               "a",
	`if .a == "x" then .b else .c end`:    "a b c",
	`.a |= tonumber | .b`:                 "a b",
	`reduce .a[] as $x (0; . + $x.n)`:     "a",
	`{n: (.a // 0), m: .b}`:               "a? b",
	`(.a // 0) as $n | {n: $n, m: .b}`:    "a? b",
	`(.tags // "") | split(",")`:          "tags?",

	// Fields that the mapping adds are not the source's.
	`. + {x: .a} | .x, .b`:              "a b",
	`{x: 0} + . | .x`:                   "x?",
	`.x = .a | .y.z = 1 | [.x, .y, .b]`: "a b",
	`(.x, .y) = 1 | .x`:                 "x?",
	`.x += 1 | .y //= 2 | .z |= . // 3`: "x? y? z?",
	`. + (.a | fromjson) | .x`:          "a x?",
	`. += {x: 1} | .x`:                  "x?",
	`. |= {x: .a} | .x`:                 "x?",
	`setpath(["x"]; 1) | .x`:            "",
	`with_entries(.key |= lower) | .x`:  "",
	`(., {x: 1}) | .x`:                  "x?",
	`del(.a) | .b`:                      "a? b",

	`if .a == "1" then .x = 1 end | .x`:        "a",
	`reduce (1, 2) as $i (.; .x = $i) | .x`:    "",
	`def add_x: .x = .a; add_x | .x`:           "a? x?",
	`def select(f): {x: 1}; select(true) | .x`: "x?",
	`def f(g): .a | g; f(.b)`:                  "a? b?",

	// Nor is a field required where the mapping expects that it may be missing.
	`any(.a[]; .x), all(.b[]?; .x), .b`:        "a? b",
	`.a // .b`:                                 "a? b?",
	`.a?, (.b | tonumber)?, try .c catch .d`:   "a? b? c?",
	`if has("a") then .a + .b else .c end`:     "a? b? c?",
	`if .a then .a else .b end`:                "a? b?",
	`if .a != null then .a else .b end`:        "a? b?",
	`if .a | not then .b else .a end`:          "a? b?",
	`if .a and .c then .a else .b end`:         "a? b? c?",
	`if $vars.old then .a else .b end`:         "a? b?",
	`if keys[0] == "a" then .a else .b end`:    "a? b?",
	`if "a" | in($r) then .a else .b end`:      "a? b?",
	`has("a") as $h | if $h then .b end`:       "a? b?",
	`has("a") and .b > 1`:                      "a? b?",
	`select(has("a")) | .b`:                    "a? b?",
	`select(has("a")) | {b} | .b`:              "a? b?",
	`[.a, .b] | map(select(. != null)) | .[0]`: "a b",
	`first(.a // empty, .b)`:                   "a? b?",
	`.[$vars.column], .["x" + .a]`:             "a",
}

func TestReads(t *testing.T) {
	for text, want := range readCases {
		e, err := mapping.Scope{}.Compile(". as $r | " + text)
		require.NoError(t, err, text)
		var reads Analysis
		reads.Through(e, reads.Row())
		var got []string
		for _, name := range reads.Mentioned() {
			if !slices.Contains(reads.Required(), name) {
				name += "?"
			}
			got = append(got, strings.ReplaceAll(name, " ", "_"))
		}
		assert.ElementsMatch(t, strings.Fields(want), got, text)
	}
}

func FuzzReads(f *testing.F) {
	for text := range readCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := mapping.Scope{}.Compile(text)
		if err != nil {
			return
		}
		var reads Analysis
		reads.Filter(e, reads.Through(e, reads.Row()))
		require.Subset(t, reads.Mentioned(), reads.Required())
	})
}
