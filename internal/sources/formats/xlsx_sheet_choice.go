package formats

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/suggest"
)

// chooseSheet gives the named sheet, or else the first visible one that has any of the required columns.
func (d *Decoder) chooseSheet(book *workbook, file string) (sheet, error) {
	if d.Sheet != "" {
		i := slices.IndexFunc(book.sheets, func(other sheet) bool { return strings.EqualFold(other.name, d.Sheet) })
		if i < 0 {
			return sheet{}, fmt.Errorf("%s has no sheet %q; did you mean %q? The sheets are %q", file, d.Sheet, suggest.Nearest(d.Sheet, book.names()), book.names())
		}
		return book.sheets[i], nil
	}
	var chosen *sheet
	var best header
	for _, candidate := range book.sheets {
		if candidate.hidden {
			continue
		}
		rows, err := book.open(candidate, file)
		if err != nil {
			return sheet{}, err
		}
		h, err := d.findHeader(rows)
		_ = rows.Close()
		switch {
		case errors.Is(err, io.EOF):
		case err != nil:
			return sheet{}, err
		case chosen == nil || best.matched == 0 && h.matched > 0:
			chosen, best = &candidate, h
		case d.Headerless(), h.matched == len(d.wanted.required) && sameNames(h.cells, best.cells):
			// With a sheet for each month, reading only the first would silently leave out the others.
			return sheet{}, fmt.Errorf("%s: the sheets %q and %q have the same columns; set `sheet` to the one to read", file, chosen.name, candidate.name)
		}
	}
	if chosen == nil {
		return sheet{}, d.noHeader(file)
	}
	return *chosen, nil
}
