package formats

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"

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
	r, err := b.openPart(s.part)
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
		case errors.Is(err, io.EOF):
			return nil, r.merges.checkCount()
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
