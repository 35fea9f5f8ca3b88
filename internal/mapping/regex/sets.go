package regex

import (
	"fmt"
	"regexp/syntax"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/rangetable"
)

// A set of characters is text that both engines take between brackets, such as `\x{30}-\x{39}`.

func quote(char rune) string {
	if char >= utf8.RuneSelf && utf8.ValidRune(char) {
		return string(char)
	}
	return `\x{` + strconv.FormatInt(int64(char), 16) + "}"
}

func span(low, high rune) string {
	if low == high {
		return quote(low)
	}
	return quote(low) + "-" + quote(high)
}

var everything = span(0, unicode.MaxRune)

func bracket(set string, negated bool) string {
	if set == "" {
		set, negated = everything, !negated
	}
	if negated {
		return "[^" + set + "]"
	}
	return "[" + set + "]"
}

// normalized caches the results of normalize. Large classes are slow, and each item may bring its own pattern.
var normalized, _ = lru.New[string, string](64)

// normalize turns a class, written in the syntax of Go, into a set of ranges in order.
func normalize(class string) (string, error) {
	if set, ok := normalized.Get(class); ok {
		return set, nil
	}
	tree, err := syntax.Parse(class, syntax.Perl)
	if err != nil {
		return "", err
	}
	program, err := syntax.Compile(tree)
	if err != nil {
		return "", err
	}
	var set strings.Builder
	inst := program.Inst[program.Start]
	if len(inst.Rune) == 1 {
		// The parser makes a literal of one character, and of one letter in all its cases.
		first := inst.Rune[0]
		set.WriteString(quote(first))
		for char := unicode.SimpleFold(first); char != first && inst.MatchRune(char); char = unicode.SimpleFold(char) {
			set.WriteString(quote(char))
		}
	}
	for i := 0; i+1 < len(inst.Rune); i += 2 {
		set.WriteString(span(inst.Rune[i], inst.Rune[i+1]))
	}
	normalized.Add(class, set.String())
	return set.String(), nil
}

func complementIf(negated bool, set string) (string, error) {
	if !negated {
		return set, nil
	}
	return normalize(bracket(set, true))
}

// setOf gives the set of a class in the syntax of Go. In it, %s stands for the tables, which that syntax cannot name.
func setOf(class string, tables ...*unicode.RangeTable) func() string {
	return sync.OnceValue(func() string {
		var more strings.Builder
		rangetable.Visit(rangetable.Merge(tables...), func(char rune) { more.WriteString(quote(char)) })
		set, _ := normalize(strings.Replace(class, "%s", more.String(), 1)) // These classes are constant, and tested.
		return set
	})
}

var otherAlphabetic = []*unicode.RangeTable{unicode.Other_Alphabetic, unicode.Other_Lowercase, unicode.Other_Uppercase}

// posixSets follows Oniguruma's definitions for Unicode.
var posixSets = map[string]func() string{
	"alpha":  setOf(`[\pL\p{Nl}%s]`, otherAlphabetic...),
	"alnum":  setOf(`[\pL\p{Nl}\p{Nd}%s]`, otherAlphabetic...),
	"word":   setOf(`[\pL\p{Nl}\p{Nd}\pM\p{Pc}%s]`, otherAlphabetic...),
	"upper":  setOf(`[\p{Lu}%s]`, unicode.Other_Uppercase),
	"lower":  setOf(`[\p{Ll}%s]`, unicode.Other_Lowercase),
	"digit":  setOf(`[\p{Nd}]`),
	"xdigit": setOf(`[0-9A-Fa-f]`),
	"space":  setOf(`[%s]`, unicode.White_Space),
	"blank":  setOf(`[\t\p{Zs}]`),
	"punct":  setOf(`[\pP\pS]`),
	"cntrl":  setOf(`[\p{Cc}]`),
	"graph":  setOf(`[^\p{Cc}\p{Cs}\p{Cn}%s]`, unicode.White_Space),
	"print":  setOf(`[^\p{Cc}\p{Cs}\p{Cn}\p{Zl}\p{Zp}]`),
	"ascii":  setOf(`[\x00-\x7f]`),
}

// bareWord is \w outside a class, where Oniguruma counts six more characters of Latin-1.
func bareWord() string { return posixSets["word"]() + "²³¹¼½¾" }

// posixAliases names the Unicode properties that are POSIX classes. Punct is the category P, and so differs from its class.
var posixAliases = map[string]string{"alphabetic": "alpha", "uppercase": "upper", "lowercase": "lower", "whitespace": "space", "punct": ""}

// scanned caches the results of scanProperty.
var scanned sync.Map

// propertySet gives the set of \p{name}. Case, spaces, - and _ do not count in a name.
func propertySet(name string) (string, error) {
	loose := looseName(name)
	if alias, ok := posixAliases[loose]; ok {
		loose = alias
	}
	if known, ok := posixSets[loose]; ok {
		return known(), nil
	}
	if set, err := normalize(`\p{` + name + `}`); err == nil {
		return set, nil
	}
	if set, ok := scanned.Load(name); ok {
		return set.(string), nil
	}
	set, err := scanProperty(name)
	if err == nil {
		scanned.Store(name, set)
	}
	return set, err
}

func looseName(name string) string {
	return strings.ToLower(strings.NewReplacer(" ", "", "-", "", "_", "").Replace(name))
}

// scanProperty tries every character on the backtracking engine, which knows further properties such as Emoji.
func scanProperty(name string) (string, error) {
	re, err := regexp2.Compile(`\p{` + name + `}+`)
	if err != nil {
		return "", fmt.Errorf(`\p{%s} is no known property`, name)
	}
	all := make([]rune, unicode.MaxRune+1)
	for i := range all {
		all[i] = rune(i)
	}
	runs, err := re.FindAllRunesIndex(all, -1)
	var set strings.Builder
	for _, run := range runs {
		set.WriteString(span(all[run[0]], all[run[1]-1]))
	}
	return set.String(), err
}

// enclose makes one atom of a translated text.
func enclose(text string, ignoreCase bool) string {
	if ignoreCase {
		return "(?i:" + text + ")"
	}
	return "(?:" + text + ")"
}

func quoteAll(chars []rune) string {
	var text strings.Builder
	for _, char := range chars {
		text.WriteString(quote(char))
	}
	return text.String()
}

// literal translates a run of characters. The engines fold case one character at a time,
// so a letter that folds to several, as ß does to ss, is written in both forms.
func literal(word []rune, ignoreCase bool) string {
	if !ignoreCase || len(word) == 0 {
		return quoteAll(word)
	}
	var text strings.Builder
	for rest := []rune(cases.Fold().String(string(word))); len(rest) > 0; {
		length := min(longestFold, len(rest))
		for length > 1 && foldingTo()[string(rest[:length])] == nil {
			length--
		}
		if length == 1 {
			text.WriteString(quote(rest[0]))
		} else {
			fmt.Fprintf(&text, "(?:%s|[%s])", quoteAll(rest[:length]), quoteAll(foldingTo()[string(rest[:length])]))
		}
		rest = rest[length:]
	}
	return enclose(text.String(), true)
}

const longestFold = 3

// foldingTo maps a sequence of characters to the single letters that fold to it.
var foldingTo = sync.OnceValue(func() map[string][]rune {
	letters, fold := map[string][]rune{}, cases.Fold()
	rangetable.Visit(rangetable.Merge(unicode.Lu, unicode.Ll, unicode.Lt), func(letter rune) {
		if folded := fold.String(string(letter)); utf8.RuneCountInString(folded) > 1 {
			letters[folded] = append(letters[folded], letter)
		}
	})
	return letters
})
