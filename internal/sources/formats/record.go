package formats

import (
	"slices"
	"strings"
)

// A recordReader gives the rows of a CSV file or of a sheet.
type recordReader interface {
	// next gives io.EOF at the end, and any other error for a fault of the whole file.
	// A record is valid until the next call; its strings stay valid.
	next() (*record, error)
}

// A record is one row of cells, before it has column names and types.
type record struct {
	line int
	// breaks counts the line breaks inside the row.
	breaks int
	cells  []string
	// details describes the cells, up to the last that has a detail.
	details []detail
	// err fails this row alone.
	err error

	// ragged marks a row of a sheet, which ends at its last value.
	ragged bool
	// merges are the merged ranges that cross this row. cells has the text of each in its first column.
	merges []merge

	// multiline marks a row with line breaks in a quoted cell.
	// mayHoldRows says that the cell has delimiters too, as it would if a stray quote had enclosed other rows.
	multiline, mayHoldRows bool
	// quotesEscaped says that such a cell has a doubled quote, which shows that its writer does quote cells.
	quotesEscaped bool
	// unended marks a last row with no line break after it.
	unended bool
}

// A cellKind is what a file says of a cell besides its text. It is zero for plain text.
type cellKind uint8

const (
	// A quotedCell is never null, whatever `nulls` says. A nullCell always is.
	quotedCell cellKind = iota + 1
	nullCell
	// A numberCell has a point as its decimal mark, whatever the settings say.
	numberCell
	// A timestampCell and a dayCell are ISO 8601. For a dayCell, the sheet shows only the day.
	timestampCell
	dayCell
	// An errorCell holds what the sheet shows in place of a value, such as #N/A.
	errorCell
	// An unsavedCell holds a formula that was never calculated.
	unsavedCell
)

// A detail is what is known of a cell besides its text. Most cells of a CSV file have the zero value.
type detail struct {
	kind cellKind
	// exact is the stored value, where a sheet shows other text: the number behind 007, or a day with its hidden time.
	exact string
}

// at gives a cell, which is empty past the end of the row.
func (r *record) at(column int) (text string, d detail) {
	if column < len(r.cells) {
		text = r.cells[column]
	}
	if column < len(r.details) {
		d = r.details[column]
	}
	return text, d
}

func (r *record) set(column int, text string, d detail) {
	if text == "" && column >= len(r.cells) {
		return
	}
	for len(r.cells) <= column {
		r.cells = append(r.cells, "")
	}
	r.cells[column] = text
	r.setDetail(column, d)
}

func (r *record) setDetail(column int, d detail) {
	for len(r.details) <= column {
		r.details = append(r.details, detail{})
	}
	r.details[column] = d
}

// size counts the bytes of the cells, and one for each.
func (r *record) size() int {
	size := len(r.cells)
	for _, cell := range r.cells {
		size += len(cell)
	}
	return size
}

// filled reports whether a cell has more than white space.
func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

// nextFilled skips empty rows.
func nextFilled(rows recordReader) (*record, error) {
	for {
		row, err := rows.next()
		if err != nil || row.err != nil || slices.ContainsFunc(row.cells, filled) {
			return row, err
		}
	}
}
