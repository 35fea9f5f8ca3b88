package mapping

import (
	"errors"
	"fmt"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/regex"
)

// regexDefinitions replaces gojq's functions, whose regular expressions are Go's and know only ASCII classes.
const regexDefinitions = `
	def test(re): _test(re);
	def test(re; flags): _test(re; flags);
	def match(re): _find(re) | _each_match;
	def match(re; flags): _find(re; flags) | _each_match;
	def capture(re): _find(re) | _each_capture;
	def capture(re; flags): _find(re; flags) | _each_capture;
	def scan(re): _find(re; "g") | _each_scan;
	def scan($re; $flags): _find($re; "g" + $flags) | _each_scan;
	def splits(re): _find(re; "g") | _each_gap;
	def splits($re; flags): _find($re; "g" + flags) | _each_gap;
	def split($re; flags): [splits($re; flags)];
	def _replace(text): . as $found | [_each_capture | [text]] | _splice($found)[];
	def sub(re; text): _find(re; null) | _replace(text);
	def sub($re; text; flags): _find($re; flags) | _replace(text);
	def gsub(re; text): _find(re; "g") | _replace(text);
	def gsub($re; text; flags): _find($re; "g" + flags) | _replace(text);`

// regexSignatures also match a user's own functions of these names. Stored versions depend on that.
var regexSignatures = []string{
	"test/1", "test/2", "match/1", "match/2", "capture/1", "capture/2", "scan/1", "scan/2",
	"splits/1", "splits/2", "split/2", "sub/2", "sub/3", "gsub/2", "gsub/3",
}

func regexFunctions(e *evaluation) []gojq.CompilerOption {
	// each makes a function that gives a value for each match, and then `more` further values.
	each := func(name string, more int, value func(f *found, i int) any) gojq.CompilerOption {
		return gojq.WithIterFunction(name, 0, 0, func(input any, _ []any) gojq.Iter {
			f, ok := input.(*found)
			if !ok {
				return gojq.NewIter[error](errInternal)
			}
			return &matchIter{found: f, count: len(f.matches) + more, value: value}
		})
	}
	return []gojq.CompilerOption{
		gojq.WithFunction("_test", 1, 2, e.searching(search.test)),
		gojq.WithFunction("_find", 1, 2, e.searching(func(s search) (any, error) { return s.find() })),
		each("_each_match", 0, (*found).match),
		each("_each_capture", 0, (*found).capture),
		each("_each_scan", 0, (*found).scan),
		each("_each_gap", 1, func(f *found, i int) any { return f.gap(i) }),
		gojq.WithFunction("_splice", 1, 1, splice),
	}
}

var errInternal = errors.New("functions whose name starts with _ are internal")

// A search is a regular expression and the text that it is tried on.
type search struct {
	evaluation *evaluation
	regex      *regex.Regex
	text       string
}

func (s search) test() (any, error) { return s.regex.Test(s.text, s.evaluation) }

func (s search) find() (*found, error) {
	matches, err := s.regex.Find(s.text, s.evaluation)
	return &found{search: s, matches: matches, cursor: regex.Cursor{Text: s.text}}, err
}

// searching makes a function of a pattern and flags. With no flags, the pattern may be an array of both.
func (e *evaluation) searching(run func(search) (any, error)) func(any, []any) any {
	return func(input any, args []any) any {
		text, ok := input.(string)
		if !ok {
			return fmt.Errorf("%s (%s) cannot be matched, as it is not a string", gojq.TypeOf(input), gojq.Preview(input))
		}
		if list, _ := args[0].([]any); len(args) == 1 && len(list) > 0 {
			args = list
		}
		compiled, err := regexOf(args)
		if err != nil {
			return err
		}
		v, err := run(search{e, compiled, text})
		if errors.Is(err, regex.ErrTooSlow) {
			return e.stop(err)
		}
		if err != nil {
			return err
		}
		return v
	}
}

// regexes is bounded, since patterns may come from the items.
var regexes, _ = lru.New[[2]string, *regex.Regex](256)

// regexOf compiles a pattern and any flags.
func regexOf(args []any) (*regex.Regex, error) {
	var key [2]string
	for i, arg := range args[:min(len(args), len(key))] {
		text, ok := arg.(string)
		if !ok && (i == 0 || arg != nil) {
			return nil, fmt.Errorf("a regular expression and its flags must be strings, and %s is not", gojq.Preview(arg))
		}
		key[i] = text
	}
	// Unlike Get, Peek lets other goroutines read at the same time.
	if compiled, ok := regexes.Peek(key); ok {
		return compiled, nil
	}
	compiled, err := regex.Compile(key[0], key[1])
	if err == nil {
		regexes.Add(key, compiled)
	}
	return compiled, err
}

// found is the result of a search. It passes between the functions above, and never reaches the user's jq.
type found struct {
	search
	matches []regex.Match
	cursor  regex.Cursor
}

type matchIter struct {
	found       *found
	next, count int
	value       func(f *found, i int) any
}

func (it *matchIter) Next() (any, bool) {
	if it.next == it.count {
		return nil, false
	}
	it.next++
	return it.value(it.found, it.next-1), true
}

// group gives the text of a group of the ith match, or null. Group 0 is the whole match.
func (f *found) group(i, group int) any {
	if start, end := f.matches[i][2*group], f.matches[i][2*group+1]; start >= 0 {
		return f.text[start:end]
	}
	return nil
}

func (f *found) describe(i, group int) item.Object {
	text, tookPart := f.group(i, group).(string)
	if !tookPart {
		return item.Object{"offset": -1, "length": 0, "string": nil}
	}
	return item.Object{"offset": f.cursor.Characters(f.matches[i][2*group]), "length": utf8.RuneCountInString(text), "string": text}
}

func (f *found) match(i int) any {
	match, captures := f.describe(i, 0), make([]any, len(f.regex.Names))
	for j, name := range f.regex.Names {
		capture := f.describe(i, j+1)
		capture["name"] = nil
		if name != "" {
			capture["name"] = name
		}
		captures[j] = capture
	}
	match["captures"] = captures
	return match
}

func (f *found) capture(i int) any {
	named := item.Object{}
	for j, name := range f.regex.Names {
		if name != "" {
			named[name] = f.group(i, j+1)
		}
	}
	return named
}

func (f *found) scan(i int) any {
	if len(f.regex.Names) == 0 {
		return f.group(i, 0)
	}
	groups := make([]any, len(f.regex.Names))
	for j := range groups {
		groups[j] = f.group(i, j+1)
	}
	return groups
}

// gap gives the text before the ith match, or after the last.
func (f *found) gap(i int) string {
	start, end := 0, len(f.text)
	if i > 0 {
		start = f.matches[i-1][1]
	}
	if i < len(f.matches) {
		end = f.matches[i][0]
	}
	// With \K in a look-behind, a match may start inside the one before.
	return f.text[start:max(start, end)]
}

// splice takes an array of replacements for each match. It gives one text with the first replacement
// of every match, another with the second, and so on.
func splice(input any, args []any) any {
	f, ok := args[0].(*found)
	if !ok {
		return errInternal
	}
	var results [][]byte
	all, _ := input.([]any)
	if len(all) != len(f.matches) {
		return errInternal
	}
	for i := range all {
		replacements, _ := all[i].([]any)
		for j, replacement := range replacements {
			text, ok := replacement.(string)
			if !ok && replacement != nil {
				return fmt.Errorf("the replacement %s is not a string", gojq.Preview(replacement))
			}
			if j == len(results) {
				results = append(results, make([]byte, 0, len(f.text)))
			}
			if err := f.evaluation.checkSize((len(results[j]) + len(text)) * len(results)); err != nil {
				return err
			}
			results[j] = append(append(results[j], f.gap(i)...), text...)
		}
	}
	if results == nil {
		return []any{f.text}
	}
	texts := make([]any, len(results))
	for j, result := range results {
		texts[j] = string(result) + f.gap(len(f.matches))
	}
	return texts
}
