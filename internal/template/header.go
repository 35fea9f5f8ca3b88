package template

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/jetferry/jetferry/internal/item"
)

// FillHeader fills every placeholder of a header's value, so that each value stays text. Between quotes it is
// escaped, after = it gets quotes if it needs them, and after the UTF-8 prefix of RFC 8187 it is percent-encoded.
func FillHeader(text string, record item.Object) (string, error) {
	t := Parse(text)
	filled, fixed := t.Prefix, t.Prefix
	for _, p := range t.parts {
		value, err := textOf(p.field, record[p.field])
		if err != nil {
			return "", err
		}
		if strings.ContainsFunc(value, unicode.IsControl) {
			return "", fmt.Errorf("{%s} holds a line break or another control character, which no header can carry", p.field)
		}
		switch {
		case strings.Count(strings.ReplaceAll(fixed, `\"`, ""), `"`)%2 == 1:
			value = quoteEscaper.Replace(value)
		case strings.HasSuffix(strings.ToUpper(fixed), "UTF-8''"):
			value = EscapeURL(value)
		case strings.HasSuffix(fixed, "=") && !httpguts.ValidHeaderFieldName(value):
			// A parameter without quotes must be a token, as the name of a header is.
			value = `"` + quoteEscaper.Replace(value) + `"`
		}
		filled += value + p.after
		fixed += p.after
	}
	return filled, nil
}

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Texts lists the fixed texts around the placeholders.
func (t Template) Texts() []string {
	texts := []string{t.Prefix}
	for _, p := range t.parts {
		texts = append(texts, p.after)
	}
	return texts
}
