package mapping

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/jetferry/jetferry/internal/item"
)

// formula gives an expression of the forms that have shortcuts, with a few that have none.
func (g generator) formula(depth int) string {
	if depth == 0 {
		if g.IntN(3) > 0 {
			return g.pick(".", ".s", ".s", ".t", ".n", ".n", ".m", ".o", ".o.s", ".l", ".l[0]", ".l[5]", ".none", `.["s"]`, ".any")
		}
		return g.pick("null", "true", "false", "0", "2", "1.50", "1e2", "100000000000000000000", `""`, `"x,"`, `","`, "{}", "[]", "$vars.cdn")
	}
	form := g.pick(
		"A + A", "A + A", "A - A", "A * A", "A / A", "A % A", ".n + .m", ".n - .m", ".n * .m", ".n / .m", ". + {s: A}", `.l - [null, "", A]`,
		"A == A", "A != A", "A < A", "A <= A", "A > A", "A >= A", "A and A", "A or A", "A // A", "A | A", "A, A",
		"[A, A]", "{s: A, t, o: A}", "{s: A, s: A}", `"\(A)"`, `"\(A)\(A)"`, `"a\(A)b\(A)"`, "A.s", "A[1]", "A?", "A[]",
		"if A then A else A end", "if A then A elif A then A end", "A | not", "select(A)",
		"P = A", "P |= A", "P |= F", "P |= F", "P += A", "P -= A", "P *= A", "P /= A", "P //= A",
		"P = A | P = A", "P |= A | P += A | P |= A", ".t = 1 | P = . | P = [.]", "del(P)", "del(.s, .none)",
		"A | F", "A | F", "A | F", ".s | F", ".s | F", ".s | tonumber", ".n | F", "{s: (A | F)}", ".l | join(A)",
		`ref("m"; A)`, `ref("m"; A; A)`, "def length: 7; A | length", "A as $x | $x",
	)
	var text strings.Builder
	for _, r := range form {
		switch r {
		case 'A':
			text.WriteString("(" + g.formula(g.IntN(depth)) + ")")
		case 'P':
			text.WriteString(g.pick(".s", ".n", ".o", ".o.s", ".none", ".none.s", ".any.s", "(.s, .t)", "(.o, .o.s)", ".", ".l[0]"))
		case 'F':
			text.WriteString(g.pick("length", "tonumber", "tostring", "tojson", "floor", "round", "ascii_downcase", "ascii_upcase", "trim",
				`ltrimstr("x")`, `rtrimstr(",")`, `startswith("x")`, `endswith(",")`, `split(",")`, `split("")`, `join("-")`, "lower", "upper",
				"decimal", "decimal_mul(3)", "decimal_sub(.; 1)", "parse_date", `gsub("[x,]"; "y")`, `sub("[0-9]"; "")`, `gsub("^"; "")`, `gsub("("; "")`,
				`gsub("(?<a>x)"; .a)`, `test("^y"; "i")`, `test("1")`, "own", "tojson", "empty", "(., 1)", "error"))
		default:
			text.WriteRune(r)
		}
	}
	return text.String()
}

func (g generator) definitions() string {
	return "def own: [.]; " + g.pick("", "", "", "", "", "", "", "", "def tostring: 1; ", "def del(f): {s: 1}; ")
}

func (g generator) row() item.Object {
	text := func() any {
		return strings.Clone(g.pick("", "x,Yz,", " é Ü ", "@AZ[`az{", "abc", "12", "-007", "-0", "-0.0", "3.50", "1.", ".5", "1e3", "+1", "1.5e1", "1_0",
			"0.12345678901234567890", "123456789.012345", "99999999999999999999", "2024-02-29"))
	}
	number := func() any {
		if g.IntN(4) == 0 {
			return []any{0, -1, 7, 1 << 31, -1 << 63, 0.1, 1e300, 1e-7, 2.5, new(big.Int).Lsh(big.NewInt(1), 70)}[g.IntN(10)]
		}
		return json.Number(strings.Clone(g.pick("0", "-0", "-1", "6", "12", "2147483647", "-2147483648", "4294967296", "9007199254740993", "1.50", "-2.5", "1E+2", "1e999")))
	}
	return item.Object{
		"s": text(), "t": text(), "n": number(), "m": number(), "o": item.Object{"s": text()},
		"l": []any{text(), number(), nil, true}[:g.IntN(5)], "any": g.value(1),
	}
}

// describe shows a value with its Go types, and with what mark says of each address in it.
func describe(v any, mark func(address string) bool) string {
	var text, address string
	switch v := v.(type) {
	case *big.Int:
		text = "big " + v.String()
	case string:
		text = "string " + strconv.Quote(v)
		// Go keeps all strings of one byte in a table.
		if len(v) > 1 {
			address = fmt.Sprint(unsafe.StringData(v), text)
		}
	case json.Number:
		text = "number " + strconv.Quote(string(v))
		address = fmt.Sprint(unsafe.StringData(string(v)), text)
	case []any:
		text = "["
		for _, element := range v {
			text += describe(element, mark) + ","
		}
	case item.Object:
		text, address = "{", fmt.Sprint(reflect.ValueOf(v).UnsafePointer())
		for _, name := range slices.Sorted(maps.Keys(v)) {
			text += name + ":" + describe(v[name], mark) + ","
		}
	default:
		text = fmt.Sprintf("%T(%#[1]v)", v)
	}
	return fmt.Sprint(text, address != "" && mark(address), ";")
}

func TestShortcutsGiveTheValuesAndAddressesThatJQGives(t *testing.T) {
	g, taken := generator{rand.New(rand.NewPCG(3, 4))}, 0
	var asked []item.Identity
	refs := func(_ string, id item.Identity) (any, bool) {
		asked = append(asked, id)
		return "key of " + string(id), len(id)%2 == 0
	}
	for range 1500 {
		text := g.definitions() + g.formula(1+g.IntN(3))
		e := compiled(t, text)
		if e.listShortcut == nil && e.shortcut == nil {
			continue
		}
		for range 8 {
			input, addresses := g.row(), map[string]bool{}
			before := describe(input, func(address string) bool {
				addresses[address] = true
				return true
			})
			inInput := func(address string) bool { return addresses[address] }
			asked = nil
			want, err := e.run(input, refs, nil, 100)
			wantAsked := slices.Sorted(slices.Values(asked))
			check := func(s shortcut, asList func(any) any) {
				asked = nil
				if s == nil {
					return
				}
				if got, ok := s(input, refs); ok {
					taken++
					require.NoError(t, err, "%s on %v", text, input)
					require.Equal(t, describe(want, inInput), describe(asList(got), inInput), "%s on %v", text, input)
					require.Equal(t, wantAsked, slices.Sorted(slices.Values(asked)), "%s on %v", text, input)
				}
				require.Equal(t, before, describe(input, inInput), "%s changed its input", text)
			}
			check(e.shortcut, func(v any) any { return []any{v} })
			check(e.listShortcut, func(list any) any { return list })
		}
	}
	assert.Greater(t, taken, 5000)
}

func TestOnlyGivesThoseFieldsOfAPipeline(t *testing.T) {
	g, narrowed := generator{rand.New(rand.NewPCG(5, 6))}, 0
	for range 500 {
		steps := make([]string, 1+g.IntN(4))
		for i := range steps {
			steps[i] = g.pick(".s |= own", ".t |= length", "(.s, .t) |= tostring", ".n |= tostring", ".n |= trim", ".s = .t", ".t = .n", ".t += .s", ".o.s = 1",
				". + {s: .n}", ". + {t: 1}", "del(.s)", "del(.t)", ".s |= empty", ".t as $t", "{s: .t, t: .s}", "def own: 1; .s |= own")
		}
		text := g.definitions() + strings.Join(steps, " | ") + g.pick(" | .m = 1", " | .")
		e, fields := compiled(t, text), []string{"s", g.pick("n", "o", "none")}
		only := e.Only(fields)
		for range 4 {
			input := g.row()
			whole, wholeErr := e.Object(input)
			part, err := only.Object(input)
			if err != nil {
				require.EqualError(t, wholeErr, err.Error(), text)
			}
			if wholeErr != nil {
				continue
			}
			if len(part) < len(whole) {
				narrowed++
				maps.DeleteFunc(whole, func(name string, _ any) bool { return !slices.Contains(fields, name) })
			}
			require.Equal(t, whole, part, text)
		}
	}
	assert.Greater(t, narrowed, 300)
}

func TestASCIIChangesCaseAsOtherTextDoes(t *testing.T) {
	for c := range rune(utf8.RuneSelf) {
		text := "1" + string(c)
		for name, caser := range map[string]cases.Caser{"lower": cases.Lower(language.Und), "upper": cases.Upper(language.Und)} {
			isInput := func(address string) bool { return strings.HasPrefix(address, fmt.Sprint(unsafe.StringData(text))) }
			got, err := ownFunctions[name].call(text, nil)
			require.NoError(t, err)
			require.Equal(t, describe(caser.String(text), isInput), describe(got, isInput))
		}
	}
}

func TestShortcutsLeaveGrowingValuesToTheLimits(t *testing.T) {
	for _, step := range []string{"[., .]", "{a: ., b: .}", ". + .", `"\(.)\(.)"`, `[., .] | join("")`, "{a: .} | .b = .a"} {
		e := compiled(t, strings.Repeat(step+" | ", 60)+".")
		require.NotNil(t, e.shortcut, step)
		_, ok := e.shortcut("text", nil)
		assert.False(t, ok, step)
	}
}
