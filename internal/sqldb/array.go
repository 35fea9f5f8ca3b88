package sqldb

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

const maxDimensions = 6

// parseArray reads an array in braces, into nested lists of strings and nil.
func parseArray(text string) ([]any, bool) {
	list, rest, ok := parseDimension(text, 1)
	return list, ok && rest == ""
}

func parseDimension(text string, depth int) (list []any, rest string, ok bool) {
	rest, ok = strings.CutPrefix(text, "{")
	if !ok || depth > maxDimensions {
		return nil, "", false
	}
	if after, empty := strings.CutPrefix(rest, "}"); empty {
		return []any{}, after, true
	}
	for {
		var element any
		if strings.HasPrefix(rest, "{") {
			element, rest, ok = parseDimension(rest, depth+1)
		} else {
			element, rest, ok = parseElement(rest)
		}
		if !ok || rest == "" || rest[0] != ',' && rest[0] != '}' {
			return nil, "", false
		}
		list = append(list, element)
		if rest[0] == '}' {
			return list, rest[1:], true
		}
		rest = strings.TrimLeft(rest[1:], " ")
	}
}

func parseElement(text string) (element any, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text, `,{}"\`)
		if end <= 0 {
			return nil, "", false
		}
		word := strings.Trim(text[:end], " ")
		if strings.EqualFold(word, "NULL") {
			return nil, text[end:], true
		}
		return word, text[end:], true
	}
	var out strings.Builder
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return out.String(), text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		out.WriteByte(text[i])
	}
	return nil, "", false
}

// decodeArray keeps as text what a JSON array cannot express: bounds that do not start at 1,
// and several dimensions of elements that may be arrays themselves.
func (c *Column) decodeArray(text string, fidelity Fidelity) any {
	list, ok := parseArray(text)
	if !ok || c.Element.holdsLists() && strings.HasPrefix(text, "{{") {
		return MarkText(text, fidelity)
	}
	decoded, _ := mapElements(list, func(element any) (any, error) { return c.Element.Decode(element, fidelity), nil })
	return decoded
}

// mapElements returns an array of the same shape, with what convert returns for each element of any dimension.
func mapElements(list []any, convert func(element any) (any, error)) (_ []any, err error) {
	converted := make([]any, len(list))
	for i, element := range list {
		if inner, ok := element.([]any); ok {
			converted[i], err = mapElements(inner, convert)
		} else {
			converted[i], err = convert(element)
			if err != nil {
				err = elementError(i, element, err)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// parseList reads an array from text in braces, or from JSON.
func parseList(text string) ([]any, bool) {
	if list, ok := parseArray(text); ok {
		return list, true
	}
	decoded, _ := item.Decode([]byte(text))
	list, ok := decoded.([]any)
	return list, ok
}

func elementError(i int, element any, err error) error {
	return fmt.Errorf("element %d is %s, and %w", i+1, item.Preview(element), err)
}

func (c *Column) holdsLists() bool { return c.Kind == JSON || c.Kind == Array }

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (c *Column) encodeArray(v any, restore bool) (Cell, error) {
	list, ok := v.([]any)
	if text, isText := v.(string); isText {
		if _, parses := parseArray(text); parses && c.Element.holdsLists() {
			return text, nil
		}
		list, ok = parseList(text)
	}
	if !ok {
		return nil, errors.New("it is not an array; build one in the mapping, as with split(\",\")")
	}
	var out strings.Builder
	err := c.Element.writeList(&out, list, restore)
	return out.String(), err
}

func (c *Column) writeList(out *strings.Builder, list []any, restore bool) error {
	out.WriteByte('{')
	for i, element := range list {
		if i > 0 {
			out.WriteByte(',')
		}
		if inner, ok := element.([]any); ok && !c.holdsLists() {
			if err := c.writeList(out, inner, restore); err != nil {
				return err
			}
			continue
		}
		cell, err := c.encode(element, restore)
		if err != nil {
			return elementError(i, element, err)
		}
		if cell == nil {
			out.WriteString("NULL")
		} else {
			out.WriteString(`"` + arrayEscaper.Replace(CellText(cell)) + `"`)
		}
	}
	out.WriteByte('}')
	return nil
}
