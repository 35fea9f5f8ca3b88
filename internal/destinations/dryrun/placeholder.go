package dryrun

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// A placeholder takes the place of a key that is yet to be assigned. It is a number that no
// real key has, so that it passes through what mappings usually do to a key.
const placeholderPrefix = "-9081726354"

var placeholderPattern = regexp.MustCompile(placeholderPrefix + `\d{8}`)

// placeholderText is what the user sees in place of a placeholder.
const placeholderText = "(to be assigned)"

// create gives a new record's key, and the record with that key. A key field that the record lacks
// gets a placeholder: a number at a destination with typed columns, and otherwise a string.
func (d *destination) create(record item.Object) (key, created item.Object) {
	text := d.newPlaceholder()
	key = item.Object{}
	for _, name := range d.innerTraits.Key {
		switch {
		case record[name] != nil:
			key[name] = record[name]
		case d.def.Info.Typed:
			key[name] = json.Number(text)
		default:
			key[name] = text
		}
	}
	created = maps.Clone(record)
	maps.Copy(created, key)
	d.fillRemembered(created)
	return key, created
}

// fillRemembered gives a placeholder to each field that `remember` lists and a record lacks, since the destination may fill it.
func (d *destination) fillRemembered(record item.Object) {
	for _, name := range d.def.Remember {
		if _, sent := record[name]; !sent {
			record[name] = d.newPlaceholder()
		}
	}
}

func (d *destination) newPlaceholder() string {
	return fmt.Sprintf("%s%08d", placeholderPrefix, d.overlay.placeholders.Add(1))
}

func isPlaceholder(v any) bool {
	text, _ := item.Text(v)
	return strings.Contains(text, placeholderPrefix)
}

func hasPlaceholder(fields item.Object) bool {
	for _, v := range fields {
		if isPlaceholder(v) {
			return true
		}
	}
	return false
}

// withPlaceholderText replaces the placeholders in a value, for showing it to the user.
func withPlaceholderText(v any) any {
	switch v := v.(type) {
	case item.Object:
		out := make(item.Object, len(v))
		for name, field := range v {
			out[name] = withPlaceholderText(field)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, element := range v {
			out[i] = withPlaceholderText(element)
		}
		return out
	}
	if text, _ := item.Text(v); isPlaceholder(v) {
		return placeholderPattern.ReplaceAllLiteralString(text, placeholderText)
	}
	return v
}
