package formats

import (
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
)

// A storedCell is the content of a <c> element.
type storedCell struct {
	value, formula       string
	hasValue, hasFormula bool
	// array is the range that an array formula fills.
	array string
}

func (r *sheetReader) storedCell() (c storedCell, _ error) {
	err := r.children(func(child xml.StartElement) (err error) {
		switch child.Name.Local {
		case "v":
			c.value, err = r.content()
			c.hasValue = true
		case "is":
			c.value, err = r.richText()
			c.hasValue = true
		case "f":
			c.formula, err = r.content()
			c.hasFormula = true
			if attribute(child, "t") == "array" {
				c.array = attribute(child, "ref")
			}
		default:
			err = r.skip()
		}
		return err
	})
	return c, err
}

// uncalculated reports whether a cell is a formula with no result, or with the 0 that some libraries write for one.
func (r *sheetReader) uncalculated(c storedCell, cellType string) bool {
	isText := cellType == "str" || cellType == "inlineStr"
	placeholder := r.book.uncalculated && c.value == "0" && (cellType == "" || cellType == "n")
	emptyText := c.hasValue && isText
	noResult := c.value == "" && !emptyText
	return c.hasFormula && (placeholder || noResult)
}

// cell reads a <c> element, and gives the text that it stands for.
func (r *sheetReader) cell(element xml.StartElement) (string, detail, error) {
	c, err := r.storedCell()
	switch cellType := attribute(element, "t"); {
	case err != nil:
		return "", detail{}, err
	case r.uncalculated(c, cellType):
		// The other cells of an array formula hold only the placeholder. Treat them as merged, so that they fail too.
		if m, ok := parseRange(c.array); ok {
			err = r.merges.activate(merge{area: m})
		}
		return "=" + c.formula, detail{kind: unsavedCell}, err
	case c.value == "" || cellType == "inlineStr":
		return c.value, detail{}, nil
	case cellType == "str":
		return unescape(c.value), detail{}, nil
	case cellType == "b":
		return strconv.FormatBool(c.value == "1" || c.value == "true"), detail{}, nil
	case cellType == "e":
		return c.value, detail{kind: errorCell}, nil
	case cellType == "s":
		i, err := strconv.Atoi(c.value)
		text, ok := r.book.texts.at(i)
		if err != nil || !ok {
			return "", detail{}, fmt.Errorf("a cell of row %d refers to text that is not there", r.current.line)
		}
		return text, detail{}, nil
	default:
		var format numberFormat
		if style, _ := strconv.Atoi(attribute(element, "s")); style >= 0 && style < len(r.book.formats) {
			format = r.book.formats[style]
		}
		if cellType == "d" {
			text, d := format.showISO(c.value)
			return text, d, nil
		}
		text, d := format.show(strings.TrimSpace(c.value), c.hasFormula, r.book.date1904)
		return text, d, nil
	}
}
