package mapping

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/jetferry/jetferry/internal/item"
)

// A function takes jq's input and arguments.
type function func(input any, args []any) (any, error)

// An ownFunction takes from fewest to most arguments.
type ownFunction struct {
	fewest, most int
	call         function
}

// ownFunctions are those of jetferry's functions that depend only on their input and arguments.
var ownFunctions = map[string]ownFunction{
	"decimal":       {0, 0, toDecimal},
	"decimal_add":   {1, 2, arithmetic(exact.Add)},
	"decimal_sub":   {1, 2, arithmetic(exact.Sub)},
	"decimal_mul":   {1, 2, arithmetic(exact.Mul)},
	"decimal_div":   {1, 2, arithmetic(divide)},
	"decimal_cmp":   {1, 2, arithmetic(exact.Cmp)},
	"decimal_sum":   {0, 0, sum},
	"decimal_round": {1, 2, round},
	"parse_date":    {0, 1, onText(parseDate)},
	"to_utc":        {0, 1, onText(toUTC)},
	"lower":         {0, 0, onText(changeCase(cases.Lower, strings.ToLower))},
	"upper":         {0, 0, onText(changeCase(cases.Upper, strings.ToUpper))},
}

// functions lists what jetferry adds to jq.
func functions(e *evaluation) []gojq.CompilerOption {
	options := []gojq.CompilerOption{
		gojq.WithFunction("_check_time", 1, 1, checkTime),
		gojq.WithFunction("_keep_digits", 1, 1, keepDigits),
		gojq.WithFunction("_ref", 2, 3, e.ref),
	}
	for name, f := range ownFunctions {
		options = append(options, define(name, f.fewest, f.most, f.call))
	}
	return options
}

// define adds a function of fewest to most arguments, whose errors start with its name.
func define(name string, fewest, most int, f function) gojq.CompilerOption {
	return gojq.WithFunction(name, fewest, most, func(input any, args []any) any {
		v, err := f(input, args)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return v
	})
}

// onText makes a function of a string and one optional string. Null stays null.
func onText(f func(text, arg string) (any, error)) function {
	return func(input any, args []any) (any, error) {
		if input == nil {
			return nil, nil
		}
		var texts [2]string
		for i, v := range slices.Concat([]any{input}, args) {
			text, ok := v.(string)
			if !ok {
				return nil, fmt.Errorf("%s is not a string", item.Preview(v))
			}
			texts[i] = text
		}
		return f(texts[0], texts[1])
	}
}

func changeCase(caser func(language.Tag, ...cases.Option) cases.Caser, forASCII func(string) string) func(text, _ string) (any, error) {
	return func(text, _ string) (any, error) {
		if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
			return forASCII(text), nil
		}
		// A Caser has state, so each call takes its own.
		return caser(language.Und).String(text), nil
	}
}

// overrides replaces built-in functions: those that depend on the machine's time zone, since replicas
// must agree; strptime, which guesses; and tonumber, which rounds.
const overrides = `
	def localtime: gmtime;
	def strflocaltime($format): strftime($format);
	def _strptime($format): strptime($format);
	def strptime($format): _check_time($format) | _strptime($format);
	def _tonumber: tonumber;
	def tonumber: _keep_digits(_tonumber);
	.`
