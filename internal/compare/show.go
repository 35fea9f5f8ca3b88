package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
)

// A value of more than maxShown bytes is shown as an excerpt, which starts leadIn bytes before the first difference.
const (
	maxShown = 120
	leadIn   = 30
)

const (
	maxMessage = 2000
	notShown   = "(not shown)"
)

// A shownValue is the text of a value, without secrets.
type shownValue struct {
	text string
	// isJSON says that the text is the value's JSON, and not a string.
	isJSON bool
}

func newShownValue(v any) shownValue {
	if text, isText := v.(string); isText {
		return shownValue{text: secret.Redact(text)}
	}
	encoded, err := item.Encode(withoutPasswords(v))
	if err != nil {
		return shownValue{text: secret.Redact(fmt.Sprint(withoutPasswords(v)))}
	}
	text := secret.Redact(string(encoded))
	return shownValue{text, jsontext.Value(text).IsValid()}
}

// withoutPasswords hides passwords at any depth, as in a nested document, or in the key of a keyless table, which is a whole row.
func withoutPasswords(v any) any {
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = withoutPasswords(element)
		}
		return list
	case item.Object:
		object := make(item.Object, len(v))
		for name, member := range v {
			if coord.IsPassword(name) {
				object[name] = notShown
			} else {
				object[name] = withoutPasswords(member)
			}
		}
		return object
	}
	return v
}

// around gives the value as JSON. Of a long one it gives a string with the part around an offset.
func (v shownValue) around(offset int) jsontext.Value {
	text := v.text
	if len(text) > maxShown {
		start := max(min(offset-leadIn, len(text)-maxShown), 0)
		text = strings.ToValidUTF8(text[start:start+maxShown], "")
		if start > 0 {
			text = "…" + text
		}
		if start+maxShown < len(v.text) {
			text += "…"
		}
	} else if v.isJSON {
		return jsontext.Value(text)
	}
	quoted, _ := jsontext.AppendQuote(nil, text) // It replaces what is not UTF-8.
	return quoted
}

func show(v any) jsontext.Value { return newShownValue(v).around(0) }

// showName and showMessage give valid UTF-8 with no secrets.
func showName(name string) string    { return item.Shorten(name, maxShown) }
func showMessage(text string) string { return item.Shorten(text, maxMessage) }

func showIdentity(id item.Identity) item.Identity { return item.Identity(secret.Redact(string(id))) }

// showFields puts the mapped and the stored values of some fields side by side.
func showFields(names []string, mapped, stored item.Object) (fields []Field) {
	for _, name := range slices.Sorted(slices.Values(names)) {
		a, b := newShownValue(mapped[name]), newShownValue(stored[name])
		if coord.IsPassword(name) {
			a = shownValue{text: notShown}
			b = a
		}
		same := 0
		for same < min(len(a.text), len(b.text)) && a.text[same] == b.text[same] {
			same++
		}
		field := Field{Name: showName(name)}
		if _, present := mapped[name]; present {
			field.Source = a.around(same)
		}
		if _, present := stored[name]; present {
			field.Stored = b.around(same)
		}
		fields = append(fields, field)
	}
	return fields
}
