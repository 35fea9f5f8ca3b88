package formats

import (
	"errors"
	"fmt"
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

// knownNames holds the names of a header, to detect quickly a row that repeats it.
type knownNames struct {
	// names holds the loose form of each name.
	names map[string]bool
	// lengths is a filter that rules out nearly every cell cheaply. For each first byte, it has a bit for each length of a name.
	lengths [256]uint64
}

func newKnownNames(cells []string) knownNames {
	k := knownNames{names: map[string]bool{}}
	for _, cell := range cells {
		if cell := trimCell(cell); cell != "" {
			initial, length := filterKey(cell)
			k.names[looseName(cell)] = true
			k.lengths[initial] |= length
		}
	}
	return k
}

// filterKey gives the first byte of a text, in lower case, and the bit for its length.
func filterKey(text string) (initial byte, length uint64) {
	return text[0] | 0x20, 1 << (len(text) % 64)
}

// match reports whether the cells have most of the names, which must be two or more, and whether they have all.
func (k *knownNames) match(cells []string) (most, all bool) {
	needed, alike := max(2, len(k.names)/2+1), 0
	for i, cell := range cells {
		if alike+len(cells)-i < needed {
			return false, false
		}
		if cell := trimCell(cell); cell != "" {
			if initial, length := filterKey(cell); k.lengths[initial]&length != 0 {
				alike++
			}
		}
	}
	if alike < needed {
		return false, false
	}
	found := map[string]bool{}
	for _, cell := range cells {
		if name := looseName(cell); k.names[name] {
			found[name] = true
		}
	}
	return len(found) >= needed, len(found) == len(k.names)
}

// followHeader takes a row that repeats the header, as where exports were concatenated or paginated,
// and reports whether it was one. The rows below it are then read by its names.
func (t *table) followHeader(row *record) (bool, error) {
	most, all := t.known.match(row.cells)
	if !most || (!all && t.HeaderRow != 0) {
		return false, nil
	}
	same := sameNames(row.cells, t.header.cells)
	if !all {
		setting := "none"
		if !t.Headerless() {
			setting = fmt.Sprint(t.header.line)
		}
		return true, fmt.Errorf("%s:%d: this row looks like a header with other columns; split the file here or, if it is an item, set `header_row: %s`", t.name, row.line, setting)
	}
	if !same && t.ColumnNames != nil && t.HeaderRow > 0 {
		return true, fmt.Errorf("%s:%d: this row is the header in another order, which `column_names` does not fit; split the file here", t.name, row.line)
	}
	if err := t.footer.finish(); err != nil || same {
		return true, err
	}
	return true, t.setHeader(t.wanted.asHeader(row))
}
