// Package template fills the {field} and {+field} placeholders of URLs and paths.
package template

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

var placeholder = regexp.MustCompile(`\{(\+?)([\pL\pN_][\pL\pN_ .-]*)\}`)

// A Template is a fixed prefix followed by placeholders and the text between them.
type Template struct {
	// Prefix is the text before the first placeholder.
	Prefix string
	parts  []part
}

type part struct {
	field   string
	slashes bool
	after   string
}

// Parse finds the placeholders of text. Braces around anything but a field name are text.
func Parse(text string) Template {
	between := placeholder.Split(text, -1)
	t := Template{Prefix: between[0]}
	for i, m := range placeholder.FindAllStringSubmatch(text, -1) {
		t.parts = append(t.parts, part{field: m[2], slashes: m[1] == "+", after: between[i+1]})
	}
	return t
}

// Fields adds the template's fields to those given, once each.
func (t Template) Fields(given ...string) []string {
	fields := slices.Clone(given)
	for _, p := range t.parts {
		if !slices.Contains(fields, p.field) {
			fields = append(fields, p.field)
		}
	}
	return fields
}

// Tail fills in everything after Prefix, passing each segment of a value through escape.
// Two records name the same place exactly when their tails are equal.
func (t Template) Tail(record item.Object, escape func(string) string) (string, error) {
	var out strings.Builder
	for _, p := range t.parts {
		value := record[p.field]
		text, err := textOf(p.field, value)
		if err != nil {
			return "", err
		}
		segments := []string{text}
		if p.slashes {
			segments = strings.Split(text, "/")
		}
		for i, segment := range segments {
			segments[i] = escape(segment)
			if s := segments[i]; s == "" || s == "." || s == ".." || p.slashes && (segment == "." || segment == "..") {
				return "", fmt.Errorf("{%s} is %s, whose part %q would name another place", p.field, item.Preview(value), segment)
			}
		}
		out.WriteString(strings.Join(segments, "/"))
		out.WriteString(p.after)
	}
	return out.String(), nil
}

func textOf(field string, value any) (string, error) {
	if flag, ok := value.(bool); ok {
		return strconv.FormatBool(flag), nil
	}
	if text, ok := item.Text(value); ok && text != "" {
		return text, nil
	}
	return "", fmt.Errorf("{%s} is %s; it must be a number or a non-empty string", field, item.Preview(value))
}

// EscapeURL escapes text for any position in a path or a query.
func EscapeURL(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// A List fills a placeholder with several values.
type List []any

// Fill replaces the placeholders that values has a name for, as Tail does, and leaves
// the others as text. The values of a List are escaped one by one, with commas between them.
func Fill(text string, values item.Object, escape func(string) string) (string, error) {
	return replace(text, values, func(written, field string, value any) (string, error) {
		list, ok := value.(List)
		if !ok {
			return Parse(written).Tail(values, escape)
		}
		texts := make([]string, len(list))
		for i, element := range list {
			plain, err := textOf(field, element)
			if err != nil {
				return "", err
			}
			texts[i] = escape(plain)
		}
		if joined := strings.Join(texts, ","); joined != "." && joined != ".." {
			return joined, nil
		}
		return "", fmt.Errorf("{%s} is %s, which would name another place", field, item.Preview(list[0]))
	})
}

// FillArgument is Fill for an argument of a program, where nothing needs escaping.
func FillArgument(text string, values item.Object) (string, error) {
	filled, err := replace(text, values, func(_, field string, value any) (string, error) {
		list, ok := value.(List)
		if !ok {
			return textOf(field, value)
		}
		return Fill("{"+field+"}", item.Object{field: list}, func(s string) string { return s })
	})
	if len(filled) > 1 && filled[0] == '-' && text[0] != '-' && (filled[1] < '0' || filled[1] > '9') {
		return "", fmt.Errorf("%s is %s, which the program would take for an option; write it as --name=%[1]s", text, item.Preview(filled))
	}
	return filled, err
}

func replace(text string, values item.Object, with func(written, field string, value any) (string, error)) (_ string, err error) {
	filled := placeholder.ReplaceAllStringFunc(text, func(written string) string {
		field := strings.Trim(written, "{+}")
		value, known := values[field]
		if known && err == nil {
			written, err = with(written, field, value)
		}
		return written
	})
	return filled, err
}
