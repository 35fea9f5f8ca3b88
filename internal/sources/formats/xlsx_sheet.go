package formats

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

const maxColumns = 16384

// A sheetReader streams the rows of a worksheet.
type sheetReader struct {
	*part
	book    *workbook
	name    string
	current record
	merges  merges
}

func (b *workbook) open(s sheet, name string) (*sheetReader, error) {
	r, err := b.openPart(s.part, anySize)
	if err != nil {
		return nil, workbookError(name, err)
	}
	return &sheetReader{part: newPart(r), book: b, name: name}, nil
}

func (r *sheetReader) next() (*record, error) {
	row, err := r.nextRow()
	switch {
	case err != nil:
		return nil, workbookError(r.name, err)
	case row == nil:
		return nil, io.EOF
	}
	return row, nil
}

// nextRow gives nil at the end of the sheet.
func (r *sheetReader) nextRow() (*record, error) {
	for {
		start, err := r.nextElement()
		switch {
		case errors.Is(err, io.EOF) && r.merges.searched && r.merges.parsed != r.merges.listed:
			// The search by bytes has missed ranges that the XML parser met.
			return nil, errors.New("its list of merged ranges cannot be found")
		case errors.Is(err, io.EOF):
			return nil, nil
		case err != nil:
			return nil, err
		case start.Name.Local == "mergeCell":
			r.merges.parsed++
		case start.Name.Local == "row":
			return &r.current, r.readRow(start)
		}
	}
}

func (r *sheetReader) readRow(start xml.StartElement) error {
	line, err := strconv.Atoi(attribute(start, "r"))
	if err != nil {
		line = r.current.line + 1
	}
	row := &r.current
	*row = record{line: line, cells: row.cells[:0], details: row.details[:0], ragged: true}
	column, size := -1, 0
	err = r.children(func(element xml.StartElement) error {
		if element.Name.Local != "c" {
			return r.skip()
		}
		previous := column
		column = columnOf(attribute(element, "r"), previous+1)
		if column <= previous || column >= maxColumns {
			return fmt.Errorf("the cells of row %d are out of order", line)
		}
		text, d, err := r.cell(element)
		if err != nil {
			return err
		}
		row.set(column, text, d)
		size += len(text)
		if size > item.MaxSize {
			return rowTooLarge(line)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.merges.apply(row)
}

func rowTooLarge(line int) error {
	return limitError(fmt.Sprintf("row %d is %v", line, item.ErrTooLarge))
}

// columnOf gives 0 for A7 and 27 for AB7.
func columnOf(reference string, otherwise int) int {
	column := 0
	for _, letter := range []byte(reference) {
		if letter < 'A' || letter > 'Z' || column > maxColumns {
			break
		}
		column = column*26 + int(letter-'A'+1)
	}
	if column == 0 {
		return otherwise
	}
	return column - 1
}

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
