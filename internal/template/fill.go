package template

import (
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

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
