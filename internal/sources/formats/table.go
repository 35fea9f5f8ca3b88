package formats

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A table turns the records below a header into rows.
type table struct {
	*Decoder
	name string
	// dialect is zero for a sheet.
	dialect dialect
	header  header
	// width counts the cells of the header, or the names that replace them.
	width int
	// columns end with the last one that has a name.
	columns []column
	known   knownNames
	footer  footer
	// mayBeTitle is true until the first item, in a table that has `column_names` and no `header_row`.
	mayBeTitle bool
}

type column struct {
	Column
	name string
	// unnamed columns appear only where they hold something.
	unnamed bool
}

// readTable only checks the records if emit is nil.
func (d *Decoder) readTable(rows recordReader, name string, style dialect, emit func(connector.Row) error) error {
	h, err := d.findHeader(rows)
	if errors.Is(err, io.EOF) {
		return d.noHeader(name)
	}
	if err != nil {
		return err
	}
	t := &table{Decoder: d, name: name, dialect: style, footer: footer{setting: d.Totals, emit: emit}}
	t.mayBeTitle = d.Headerless() && d.HeaderRow == 0 && len(d.ColumnNames) > 1
	if err := t.setHeader(h); err != nil {
		return err
	}
	if h.first != nil {
		err = t.add(h.first)
	} else {
		err = t.checkQuotes(&record{line: h.line, cells: h.cells})
	}
	for err == nil {
		var row *record
		row, err = nextFilled(rows)
		if errors.Is(err, io.EOF) {
			return t.footer.finish()
		}
		if err == nil {
			err = t.add(row)
		}
	}
	return err
}

func (t *table) setHeader(h header) error {
	t.header, t.known = h, newKnownNames(h.cells)
	if t.ColumnNames != nil && t.HeaderRow > 0 {
		h = header{line: h.line, cells: t.ColumnNames, matched: len(t.ColumnNames)}
	}
	names, err := t.wanted.names(h)
	if err != nil {
		return fmt.Errorf("%s:%d: %w", t.name, h.line, err)
	}
	t.width, t.columns = len(names), nil
	if t.dialect.trailing {
		t.width++
	}
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	taken := map[string]bool{}
	for _, name := range names {
		taken[name] = true
	}
	for i, field := range names {
		c := column{Column: t.Columns[field], name: field, unnamed: field == ""}
		if c.unnamed {
			c.name = nameAt(i + 1)
			for taken[c.name] {
				c.name += "_"
			}
		}
		t.columns = append(t.columns, c)
	}
	return nil
}

func (d *Decoder) noHeader(name string) error {
	if d.HeaderRow <= 0 {
		return blankFile(name)
	}
	return fmt.Errorf("%s: row %d is empty; set `header_row` to the row that names the columns, counting empty ones", name, d.HeaderRow)
}

// add takes a record below the header.
func (t *table) add(row *record) error {
	if row.multiline {
		if err := t.checkQuotes(row); err != nil {
			return err
		}
	}
	if repeated, err := t.followHeader(row); repeated || err != nil {
		return err
	}
	if byPosition := t.Headerless() && t.ColumnNames == nil; byPosition && (row.ragged || t.PadRows) {
		for ; t.width < len(row.cells); t.width++ {
			t.columns = append(t.columns, column{name: nameAt(t.width + 1), unnamed: true})
		}
	}
	t.mayBeTitle = t.mayBeTitle && isTitle(row.cells)
	if t.mayBeTitle {
		row.err = errTitle
	}
	short := row.err == nil && t.isShort(row)
	kind := t.footer.classify(row, len(t.columns), short)
	loneNote := kind == noteRow && len(row.cells) <= 1
	if short && row.unended && !loneNote {
		return fmt.Errorf("%s:%d: the file ends after %d of this row's %d cells, so it seems to be cut off; export it again, or remove the line if it is a footer",
			t.name, row.line, len(row.cells), len(t.columns))
	}
	var out connector.Row
	if t.footer.emit != nil {
		out = t.toRow(row)
	}
	return t.footer.add(out, kind)
}

var errTitle = errors.New("this row reads like a title; set `header_row` to the title's last row, or to `none` if it is an item")

// isTitle reports whether a row has only one filled cell, with a letter in it.
func isTitle(cells []string) bool {
	first := slices.IndexFunc(cells, filled)
	return first >= 0 && hasLetter(cells[first]) && !slices.ContainsFunc(cells[first+1:], filled)
}

func (t *table) isShort(row *record) bool {
	return len(row.cells) < len(t.columns) && !row.ragged && !t.PadRows
}

// checkWidth fails a row whose cells may be under the wrong names.
func (t *table) checkWidth(row *record) error {
	have, named := len(row.cells), len(t.columns)
	switch {
	case have == named:
		return nil
	case t.isShort(row):
		return t.wrongWidth(row, have, named, "if rows may leave out their last cells, set `pad_rows: true`")
	case have > t.width && !row.ragged:
		return t.wrongWidth(row, have, t.width, "a cell that holds the delimiter needs quotes")
	case have > named:
		if i := slices.IndexFunc(row.cells[named:], filled); i >= 0 {
			return t.wrongWidth(row, named+i+1, named, fmt.Sprintf("give the column that holds %s a name", item.Preview(row.cells[named+i])))
		}
	}
	return nil
}

func (t *table) wrongWidth(row *record, have, want int, remedy string) error {
	standard := "the header"
	if t.ColumnNames != nil {
		standard = "`column_names`"
	} else if t.Headerless() {
		standard = "the first row"
	}
	if !row.ragged && t.Escape == "" && slices.ContainsFunc(row.cells, func(cell string) bool { return strings.HasSuffix(cell, `\`) }) {
		remedy = "if a backslash escapes the next character, set `escape: backslash`"
	}
	return fmt.Errorf("row has %d cells, %s has %d; %s", have, standard, want, remedy)
}

// toRow gives the cells their names and types.
func (t *table) toRow(row *record) connector.Row {
	if row.merges != nil {
		t.fillMerged(row)
	}
	out := connector.Row{At: connector.Position{Name: t.name, Line: row.line}, Err: row.err}
	if out.Err == nil {
		out.Err = t.checkWidth(row)
	}
	if len(row.cells) == 0 {
		return out
	}
	fields := make(item.Object, len(t.columns))
	for i := range t.columns {
		c := &t.columns[i]
		text, d := row.at(i)
		if c.unnamed && !filled(text) {
			continue
		}
		v, err := t.value(c, text, d)
		if err == nil {
			fields[c.name] = v
		} else if out.Err == nil {
			out.Err = fmt.Errorf("column %q: %w", c.name, err)
		}
	}
	out.Value = fields
	return out
}
