package formats

import (
	"errors"
	"io"
	"slices"
)

// maxTitleRows is how many rows with text may stand above a header that `header_row` does not name.
const maxTitleRows = 50

// A header is a row that may name the columns.
type header struct {
	line  int
	cells []string
	// width counts the cells with text, and matched the required columns among them.
	width, matched int
	// suspectLine is the line of a row above that looks like data or another header, not like a title. It is 0 if there is none.
	suspectLine int
	// first is the first row of a table that has no header. It is valid until the next is read.
	first *record
}

func (h header) better(other header) bool {
	return h.matched > other.matched || h.matched == other.matched && h.width > other.width
}

// asHeader scores a row as a header.
func (w wanted) asHeader(row *record) header {
	h := header{line: row.line, cells: slices.Clone(row.cells)}
	names := map[string]bool{}
	for _, cell := range row.cells {
		if trimCell(cell) != "" {
			names[looseName(cell)] = true
			h.width++
		}
	}
	for _, name := range w.required {
		if names[looseName(name)] {
			h.matched++
		}
	}
	return h
}

// findHeader gives the first row that has every required column, or else the row that has most of them.
func (d *Decoder) findHeader(rows recordReader) (best header, err error) {
	if d.Headerless() {
		return d.syntheticHeader(rows)
	}
	var above []header
	given := int(d.HeaderRow)
	for len(above) <= maxTitleRows {
		row, err := nextFilled(rows)
		switch {
		case errors.Is(err, io.EOF) && len(above) > 0:
			return best, nil
		case err != nil:
			return best, err
		case row.line < given:
			continue
		case given > 0 && row.line > given:
			return best, io.EOF
		}
		h := d.wanted.asHeader(row)
		if h.matched == len(d.wanted.required) || given > 0 {
			for _, title := range slices.Backward(above) {
				hasColumnNames := title.matched > 0 && title.width > 1
				if title.width >= h.width || hasColumnNames {
					h.suspectLine = title.line
				}
			}
			return h, nil
		}
		if len(above) == 0 || h.better(best) {
			best = h
		}
		h.cells = nil
		above = append(above, h)
	}
	return best, nil
}

// syntheticHeader makes the header of a table that has none.
func (d *Decoder) syntheticHeader(rows recordReader) (header, error) {
	first, err := nextFilled(rows)
	if err != nil {
		return header{}, err
	}
	names := d.ColumnNames
	if names == nil {
		width := len(first.cells)
		// The first row may leave out cells that others have.
		for _, name := range d.wanted.all {
			if position, ok := positionOf(name); ok && (first.ragged || d.PadRows) {
				width = max(width, position)
			}
		}
		for i := range width {
			names = append(names, nameAt(i+1))
		}
	}
	h := d.wanted.asHeader(&record{line: first.line, cells: names})
	h.first = first
	return h, nil
}
