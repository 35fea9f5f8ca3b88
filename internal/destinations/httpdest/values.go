package httpdest

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// pick returns some fields of a record, or nil unless they all have a value.
func pick(record item.Object, fields []string) item.Object {
	if len(fields) == 0 {
		return nil
	}
	picked, _ := item.Pick(record, fields)
	return picked
}

// overlay returns the fields of both objects. Those of top win.
func overlay(base, top item.Object) item.Object {
	both := make(item.Object, len(base)+len(top))
	maps.Copy(both, base)
	maps.Copy(both, top)
	return both
}

// omit returns a record without some fields. It is the same object if there are none to leave out.
func omit(record item.Object, fields []string) item.Object {
	if len(fields) == 0 {
		return record
	}
	rest := maps.Clone(record)
	for _, name := range fields {
		delete(rest, name)
	}
	return rest
}

// union returns the names in any of the lists, once each.
func union(lists ...[]string) (all []string) {
	for _, name := range slices.Concat(lists...) {
		if !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}

// except returns the names that are in none of the other lists.
func except(names []string, others ...[]string) []string {
	excluded := slices.Concat(others...)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(excluded, name) })
}

// common returns the names that are in both lists.
func common(a, b []string) []string { return except(a, except(a, b)) }

// text returns a value as a URL or a form would carry it, so that 7 equals "7", and null equals "".
func text(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case bool:
		return strconv.FormatBool(v)
	}
	if s, ok := item.Text(v); ok {
		return s
	}
	h, _ := item.HashOf(v)
	return h.String()
}

// folded is text without what servers commonly normalise: letter case and outer space.
func folded(v any) string { return strings.ToLower(strings.TrimSpace(text(v))) }

// lowered is text in lower case.
func lowered(v any) string { return strings.ToLower(text(v)) }

// joinFields returns one text for the values of some fields, for use as a map key.
func joinFields(record item.Object, fields []string) string {
	return joinFieldsWith(text, record, fields)
}

func joinFieldsWith(toText func(any) string, record item.Object, fields []string) string {
	var out []byte
	for _, name := range fields {
		out = strconv.AppendQuote(out, toText(record[name]))
	}
	return string(out)
}

// hasValues reports whether a record has all these values.
func hasValues(record, values item.Object) bool { return hasValuesAs(text, record, values) }

func hasValuesAs(toText func(any) string, record, values item.Object) bool {
	for name, value := range values {
		if toText(record[name]) != toText(value) {
			return false
		}
	}
	return true
}

// equalFolded reports whether a stored value equals ours, apart from type, letter case and outer space.
func equalFolded(stored, ours any) bool {
	inner, nested := ours.(item.Object)
	has, _ := stored.(item.Object)
	if !nested {
		return folded(stored) == folded(ours)
	}
	for name := range overlay(inner, has) {
		if !equalFolded(has[name], inner[name]) {
			return false
		}
	}
	return true
}

func encodeForm(v any) ([]byte, error) {
	form, err := formOf(v)
	return []byte(form.Encode()), err
}

// formOf nests with brackets, as in a[b][0]=c. Null and what is empty become an empty
// value, which is how a form clears a field. Its error continues "the record is …".
func formOf(v any) (url.Values, error) {
	fields, ok := v.(item.Object)
	if !ok {
		return nil, fmt.Errorf("%s, but a form needs an object; check `body`", item.Preview(v))
	}
	// JSON has the same limits of size, depth and encoding.
	if _, err := item.Encode(fields); err != nil {
		return nil, err
	}
	form := url.Values{}
	return form, addFields(form, "", fields)
}

func addFields(form url.Values, parent string, fields item.Object) error {
	for name, value := range fields {
		if name == "" || strings.ContainsAny(name, "[]") {
			return fmt.Errorf("no form, where the field name %q would reach another field; rename it, or nest objects", name)
		}
		if parent != "" {
			name = parent + "[" + name + "]"
		}
		if err := addValue(form, name, value); err != nil {
			return err
		}
	}
	return nil
}

func addValue(form url.Values, name string, value any) error {
	switch value := value.(type) {
	case item.Object:
		if len(value) == 0 {
			form.Set(name, "")
		}
		return addFields(form, name, value)
	case []any:
		if len(value) == 0 {
			form.Set(name, "")
		}
		for i, element := range value {
			if err := addValue(form, name+"["+strconv.Itoa(i)+"]", element); err != nil {
				return err
			}
		}
	default:
		encoded, isNumber := item.NumberText(value)
		if !isNumber {
			encoded = text(value)
		}
		form.Set(name, encoded)
	}
	return nil
}
