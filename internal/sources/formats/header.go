package formats

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/suggest"
)

// maxTitleRows is how many rows with text may stand above a header that `header_row` does not name.
const maxTitleRows = 50

// maxName is the length past which a cell is compared only as it is, since splitting it costs memory.
const maxName = 1000

// wanted holds the column names that a definition uses.
type wanted struct {
	// required are those that a file must have, and all includes them.
	required, all []string
}

func newWanted(reads, mentions, typed []string) wanted {
	distinct := func(names ...[]string) (list []string) {
		for _, name := range slices.Concat(names...) {
			if !slices.Contains(list, name) {
				list = append(list, name)
			}
		}
		return list
	}
	return wanted{distinct(reads, typed), distinct(reads, typed, mentions)}
}

// tidy drops what cannot be seen around a header's cell.
func tidy(cell string) string {
	if visible := func(b byte) bool { return b > ' ' && b < utf8.RuneSelf }; cell == "" || visible(cell[0]) && visible(cell[len(cell)-1]) {
		return cell
	}
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' })
}

// loose is equal for names that differ only in letter case, or in what stands between their words.
func loose(name string) string {
	if len(name) > maxName {
		return name
	}
	words := strings.FieldsFunc(tidy(name), func(r rune) bool { return unicode.IsSpace(r) || r == '_' || r == '-' })
	return norm.NFC.String(cases.Fold().String(strings.Join(words, "_")))
}

// A header is a row that may name the columns.
type header struct {
	line  int
	cells []string
	// width counts the cells with text, and matched the required columns among them.
	width, matched int
	// doubt is the line of a row above that looks like data or another header, not like a title.
	doubt int
	// first is the first row of a table that has no header. It is valid until the next is read.
	first *record
}

func (h header) better(other header) bool {
	return h.matched > other.matched || h.matched == other.matched && h.width > other.width
}

func (w wanted) rate(row *record) header {
	h := header{line: row.line, cells: slices.Clone(row.cells)}
	names := map[string]bool{}
	for _, cell := range row.cells {
		if tidy(cell) != "" {
			names[loose(cell)] = true
			h.width++
		}
	}
	for _, name := range w.required {
		if names[loose(name)] {
			h.matched++
		}
	}
	return h
}

// findHeader takes the first row that has every required column, or else gives the nearest to that.
func (d *Decoder) findHeader(rows records) (best header, err error) {
	if d.Headerless() {
		return d.standIn(rows)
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
		h := d.wanted.rate(row)
		if h.matched == len(d.wanted.required) || given > 0 {
			for _, title := range slices.Backward(above) {
				if title.width >= h.width || title.matched > 0 && title.width > 1 {
					h.doubt = title.line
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

// standIn makes the header of a table that has none.
func (d *Decoder) standIn(rows records) (header, error) {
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
	h := d.wanted.rate(&record{line: first.line, cells: names})
	h.first = first
	return h, nil
}

// nameAt names a column by its position, from 1.
func nameAt(position int) string { return "column_" + strconv.Itoa(position) }

func positionOf(name string) (int, bool) {
	position, err := strconv.Atoi(strings.TrimPrefix(name, "column_"))
	return position, err == nil && position <= maxColumns && name == nameAt(position)
}

// names gives the field of each column: the definition's spelling where it has one, else the header's.
// A column with no name has none.
func (w wanted) names(h header) ([]string, error) {
	names := make([]string, len(h.cells))
	for i, cell := range h.cells {
		names[i] = cell
		if !slices.Contains(w.all, cell) {
			names[i] = tidy(cell)
		}
	}
	var missing []string
	for _, name := range w.all {
		fitting := w.fitting(names, name)
		switch {
		case len(fitting) == 1:
			names[fitting[0]] = name
		case len(fitting) > 1:
			return nil, fmt.Errorf("columns %d and %d, %q and %q, could both be the definition's %q; rename one",
				fitting[0]+1, fitting[1]+1, h.cells[fitting[0]], h.cells[fitting[1]], name)
		case slices.Contains(w.required, name):
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return nil, h.lacks(missing)
	}
	if h.doubt > 0 {
		return nil, fmt.Errorf("this looks like the header, but row %d above it looks like more than a title; to leave out all above, set `header_row: %d`; if there is no header, set `column_names`", h.doubt, h.line)
	}
	w.number(names)
	return names, nil
}

// fitting finds the columns of this name or, if there are none, those that are like it and not spoken for.
func (w wanted) fitting(columns []string, name string) (found []int) {
	exact, key := slices.Contains(columns, name), loose(name)
	for i, column := range columns {
		if column == name || !exact && column != "" && !slices.Contains(w.all, column) && loose(column) == key {
			found = append(found, i)
		}
	}
	return found
}

// number tells repeated names apart, as name and name_2.
func (w wanted) number(names []string) {
	taken, last := map[string]bool{}, map[string]int{}
	for _, name := range slices.Concat(names, w.all) {
		taken[name] = true
	}
	for i, name := range names {
		last[name]++
		if last[name] > 1 && name != "" {
			for taken[fmt.Sprintf("%s_%d", name, last[name])] {
				last[name]++
			}
			names[i] = fmt.Sprintf("%s_%d", name, last[name])
			taken[names[i]] = true
		}
	}
}

// A lackError is a header without a column that the definition reads.
type lackError struct{ error }

func (h header) lacks(missing []string) error {
	var columns, findings []string
	for _, cell := range h.cells {
		if cell := tidy(cell); cell != "" {
			columns = append(columns, item.Shorten(cell, 60))
		}
	}
	for _, name := range missing {
		findings = append(findings, fmt.Sprintf("%q (did you mean %q?)", name, suggest.Nearest(name, columns)))
	}
	remedy := "For a column that may be missing, write .name? or .name // default"
	if h.first != nil {
		remedy = "List every column under `column_names`; if the row is split wrongly, set `delimiter`"
	} else if h.matched == 0 {
		remedy = "If the table has no header, set `column_names`, or `header_row: none` to read .column_1 and so on. " +
			"If another row is the header, set `header_row`; if it is split wrongly, set `delimiter`"
	}
	return lackError{fmt.Errorf("the definition reads a column that the file lacks: %s. The columns are %s. %s",
		strings.Join(findings, ", "), item.Shorten(fmt.Sprintf("%q", columns), 600), remedy)}
}
