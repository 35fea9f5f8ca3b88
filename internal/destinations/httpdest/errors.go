package httpdest

import (
	"errors"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

const ownedRemedy = "if nobody else writes these records, set `owned: true` on the destination, and nothing is read"

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*httpclient.StatusError](err); ok {
		return refusal.Status
	}
	return 0
}

func gone(err error) bool {
	return statusOf(err) == http.StatusNotFound || statusOf(err) == http.StatusGone
}

// calledMissing reports whether `outcome` says that there is no record. At a list or a batch,
// a bare 404 more likely means that the URL is wrong.
func calledMissing(err error) bool {
	refusal, ok := errors.AsType[*httpclient.StatusError](err)
	return ok && refusal.Declared && gone(err)
}

func unsupported(err error) bool {
	return statusOf(err) == http.StatusMethodNotAllowed || statusOf(err) == http.StatusNotImplemented
}

// deny fails one record, and stops the run if every record fails that way.
func deny(category item.Category, format string, args ...any) error {
	return connector.Denied{Failure: item.Fail(category, format, args...)}
}

// classify decides whether a refusal fails one record or stops the run.
func classify(err error) error {
	if _, transient := errors.AsType[*connector.Transient](err); transient {
		return err
	}
	switch statusOf(err) {
	case 0:
		return err
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return fmt.Errorf("the credentials are refused: %w; check auth and headers", err)
	case http.StatusForbidden:
		return deny(item.Rejected, "%v", err)
	}
	return item.Fail(item.Rejected, "%v", err)
}

// classify also stops the run if the operation's URL does not take its method, since no record is to blame for that.
func (o *operation) classify(err error) error {
	if unsupported(err) {
		return fmt.Errorf("%w; check the method and url of %s", err, o.name)
	}
	return classify(err)
}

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
