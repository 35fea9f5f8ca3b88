package httpdest

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

var randomCase = regexp.MustCompile(`[a-z][A-Z].*[a-z][A-Z]|[a-z][A-Z]{2}`)

// looksGenerated reports whether a word may be an id: it has a digit, is hexadecimal, is long, or changes case at random.
func looksGenerated(word string) bool {
	return strings.ContainsAny(word, "0123456789") || strings.Trim(word, "abcdefABCDEF") == "" || utf8.RuneCountInString(word) >= 16 ||
		strings.ContainsFunc(word[1:], unicode.IsUpper) && randomCase.MatchString(word)
}

func wordsOf(s string) iter.Seq[string] {
	return strings.FieldsFuncSeq(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
}

// absenceOf returns the Result.Absence of a "not found", and "" for any other outcome. It is the status,
// the content type and the first words of the body, by which the engine tells the API's own 404 from a
// gateway's. Words that differ between replies are left out: those of the key, ids and times.
func absenceOf(r reply, refusal error, key item.Object) string {
	if !gone(refusal) {
		return ""
	}
	var ofKey, words []string
	for _, value := range key {
		ofKey = slices.AppendSeq(ofKey, wordsOf(text(value)+" "+template.EscapeURL(text(value))))
	}
	read := 0
	for word := range wordsOf(string(r.body)) {
		if !looksGenerated(word) && !slices.Contains(ofKey, word) {
			words = append(words, word)
		}
		read++
		if read == 40 || len(words) == 12 {
			break
		}
	}
	return strconv.Itoa(r.status) + " " + r.header.Get("Content-Type") + " " + strings.Join(words, " ")
}
