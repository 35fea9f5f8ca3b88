package formats

import (
	"cmp"
	"fmt"
	"strings"
)

// checkQuotes refuses a row in which a stray quote may have swallowed the rows after it.
func (t *table) checkQuotes(row *record) error {
	if row.mayHoldRows && cmp.Or(row.err, t.checkWidth(row)) != nil {
		return fmt.Errorf("%s:%d: this row does not fit the header, and a quote in it seems to swallow the rows after it; %s", t.name, row.line, fixQuote)
	}
	if quotesAreCertain := t.Quote != "" || row.quotesEscaped; quotesAreCertain || t.dialect.quote == "" {
		return nil
	}
	for i, cell := range row.cells {
		if t.readsAsRows(cell, i, len(row.cells)-1-i) {
			return fmt.Errorf("%s:%d: a quote here encloses lines that could be rows of their own; if they are, set `quote: none`, and if they are one cell, `quote: '\"'`", t.name, row.line)
		}
	}
	return nil
}

// readsAsRows reports whether most lines of a cell would fit the header if its quotes were text.
// Its row has the given numbers of cells before and after it.
func (t *table) readsAsRows(cell string, before, after int) bool {
	delimiter := t.dialect.delimiter
	if !strings.ContainsAny(cell, "\r\n") {
		return false
	}
	if !strings.Contains(cell, delimiter) {
		return t.width == 1
	}
	// A comma in a sentence has a space after it, and one between cells has none.
	mayBeProse := delimiter != "\t" && !t.dialect.padded
	lines, rows, split := 0, 0, false
	for rest, more := cell, true; more; before = 0 {
		line := rest
		end := strings.IndexAny(rest, "\r\n")
		more = end >= 0
		if more {
			line, rest = rest[:end], strings.TrimLeft(rest[end:], "\r\n")
		}
		lines++
		inside := strings.Count(line, delimiter)
		width := before + inside + 1
		if !more {
			width += after
		}
		full := width >= len(t.columns) && width <= t.width
		paddable := t.PadRows && width > 1 && width < t.width
		prose := mayBeProse && inside > 0 && strings.Count(line, delimiter+" ") == inside
		if (full || paddable) && !prose {
			rows++
			split = split || inside > 0
		}
	}
	return split && 2*rows > lines
}
