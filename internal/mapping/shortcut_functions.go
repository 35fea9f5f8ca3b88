package mapping

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// A builtin does what a function of gojq does, or reports false as a shortcut does. arg is nil if it takes none.
type builtin func(input, arg any) (any, bool)

var builtins = map[string]builtin{
	"not/0":            func(v, _ any) (any, bool) { return !isTrue(v), true },
	"select/1":         func(v, verdict any) (any, bool) { return v, isTrue(verdict) },
	"length/0":         length,
	"tonumber/0":       toNumber,
	"tostring/0":       func(v, _ any) (any, bool) { return scalarText(v) },
	"tojson/0":         toJSON,
	"floor/0":          onFloat(math.Floor),
	"round/0":          onFloat(math.Round),
	"ascii_downcase/0": onString(func(text string) string { return shiftLetters(text, 'A', 'a') }),
	"ascii_upcase/0":   onString(func(text string) string { return shiftLetters(text, 'a', 'A') }),
	"trim/0":           onString(strings.TrimSpace),
	"ltrimstr/1":       onStrings(strings.TrimPrefix),
	"rtrimstr/1":       onStrings(strings.TrimSuffix),
	"startswith/1":     onStrings(strings.HasPrefix),
	"endswith/1":       onStrings(strings.HasSuffix),
	"split/1":          onStrings(split),
	"join/1":           join,
}

func (b *shortcutBuilder) call(f *gojq.Func) shortcut {
	e, signature := b.expr, syntax.Signature(f.Name, len(f.Args))
	switch signature {
	case "$vars":
		return constant(e.scope.Vars)
	case "del/1":
		return deletion(f.Args[0])
	case "test/1", "test/2":
		return regexShortcut(f.Args, nil, search.test)
	case "sub/2", "gsub/2":
		return substitution(f)
	}
	args, ok := b.queries(f.Args)
	if !ok {
		return nil
	}
	if f.Name == "ref" {
		return withArguments(args, func(_ any, values []any, refs Refs) (any, bool) {
			run := evaluation{refs: refs, keyForms: e.keyForms}
			key := run.ref(nil, values)
			_, failed := key.(error)
			return key, !failed
		})
	}
	if own, found := ownFunctions[f.Name]; found {
		return withArguments(args, func(input any, values []any, _ Refs) (any, bool) {
			v, err := own.call(input, values)
			return v, err == nil
		})
	}
	switch apply := builtins[signature]; {
	case apply == nil:
		return nil
	case len(args) == 0:
		return func(input any, _ Refs) (any, bool) { return apply(input, nil) }
	default:
		return binary(operator(apply), identity, args[0])
	}
}

func withArguments(args []shortcut, call func(input any, values []any, refs Refs) (any, bool)) shortcut {
	return func(input any, refs Refs) (_ any, ok bool) {
		values := make([]any, len(args))
		for i, arg := range args {
			values[i], ok = arg(input, refs)
			if !ok {
				return nil, false
			}
		}
		return call(input, values, refs)
	}
}

// regexShortcut takes a constant pattern and flags.
func regexShortcut(written []*gojq.Query, moreArgs []any, run func(search) (any, error)) shortcut {
	var args []any
	for _, arg := range written {
		text, ok := syntax.ConstantText(arg)
		if !ok {
			return nil
		}
		args = append(args, text)
	}
	args = append(args, moreArgs...)
	return func(input any, _ Refs) (any, bool) {
		e := &evaluation{input: input, limitDivisor: lowLimits}
		v := e.searching(run)(input, args)
		e.heap.end(e.err != nil)
		_, failed := v.(error)
		return v, !failed
	}
}

// substitution takes a call of sub or gsub with a constant replacement.
func substitution(f *gojq.Func) shortcut {
	text, ok := syntax.ConstantText(f.Args[1])
	if !ok {
		return nil
	}
	flags, replacement := []any{""}, []any{[]any{text}}
	if f.Name == "gsub" {
		flags[0] = "g"
	}
	return regexShortcut(f.Args[:1], flags, func(s search) (any, error) {
		all, err := s.find()
		if err != nil {
			return nil, err
		}
		spliced := splice(slices.Repeat(replacement, len(all.matches)), []any{all})
		if texts, ok := spliced.([]any); ok {
			return texts[0], nil
		}
		return spliced, nil
	})
}

// scalarText is tostring for all but arrays and objects.
func scalarText(v any) (string, bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case json.Number:
		return string(v), true
	case int:
		return strconv.Itoa(v), true
	case nil, bool, float64:
		text, err := gojq.Marshal(v)
		return string(text), err == nil
	}
	return "", false
}

// toJSON takes what tostring would pass on in the same form, and the empty string.
func toJSON(v, _ any) (any, bool) {
	if text, isText := v.(string); isText {
		return `""`, text == ""
	}
	return scalarText(v)
}

// maxExactDigits is how many digits a float always gives back.
const maxExactDigits = 15

// toNumber takes numbers, and short text such as -12 or 3.50.
func toNumber(v, _ any) (any, bool) {
	switch v := v.(type) {
	case int, json.Number:
		return v, true
	case string:
		whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(v, "-"), ".")
		if !isDigits(whole) {
			return nil, false
		}
		if !hasPoint {
			number, err := strconv.Atoi(v)
			return number, err == nil
		}
		number, err := strconv.ParseFloat(v, 64)
		return number, err == nil && isDigits(fraction) && len(whole)+len(fraction) <= maxExactDigits
	}
	return nil, false
}

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func length(v, _ any) (any, bool) {
	switch v := v.(type) {
	case string:
		return utf8.RuneCountInString(v), true
	case []any:
		return len(v), true
	case item.Object:
		return len(v), true
	}
	return 0, v == nil
}

func onFloat(f func(float64) float64) builtin {
	return func(v, _ any) (any, bool) {
		number, ok := gojq.ToFloat64(v)
		return f(number), ok
	}
}

func onString(f func(string) string) builtin {
	return func(v, _ any) (any, bool) {
		text, ok := v.(string)
		return f(text), ok
	}
}

func onStrings[T any](f func(text, arg string) T) builtin {
	return func(v, arg any) (any, bool) {
		text, isText := v.(string)
		argText, argIsText := arg.(string)
		if !isText || !argIsText || len(text) > maxShortcutBytes {
			return nil, false
		}
		return f(text, argText), true
	}
}

// shiftLetters moves the 26 letters that start at from to those that start at to.
func shiftLetters(text string, from, to rune) string {
	return strings.Map(func(r rune) rune {
		if r >= from && r < from+26 {
			return r - from + to
		}
		return r
	}, text)
}

func split(text, separator string) []any {
	parts := []any{}
	if text != "" {
		for part := range strings.SplitSeq(text, separator) {
			parts = append(parts, part)
		}
	}
	return parts
}

func join(v, arg any) (any, bool) {
	list, isList := v.([]any)
	separator, isText := arg.(string)
	if !isList || !isText {
		return nil, false
	}
	var joined strings.Builder
	for i, element := range list {
		text, isScalar := scalarText(element)
		if !isScalar || joined.Len() > maxShortcutBytes {
			return nil, false
		}
		if i > 0 {
			joined.WriteString(separator)
		}
		if element != nil {
			joined.WriteString(text)
		}
	}
	return joined.String(), true
}
