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

// A table turns the records under a header into rows.
type table struct {
	*Decoder
	name string
	// style is zero for a sheet.
	style  dialect
	header header
	// width counts the cells of the header, or the names that replace them.
	width int
	// columns end with the last one that has a name.
	columns []column
	known   knownNames
	footer  footer
	// mayBeTitle holds until the first item, where only `column_names` says that there is no header.
	mayBeTitle bool
}

type column struct {
	Column
	name string
	// unnamed columns appear only where they hold something.
	unnamed bool
}

// readTable only checks the records if emit is nil.
func (d *Decoder) readTable(rows records, name string, style dialect, emit func(connector.Row) error) error {
	h, err := d.findHeader(rows)
	if errors.Is(err, io.EOF) {
		return d.noHeader(name)
	} else if err != nil {
		return err
	}
	t := &table{Decoder: d, name: name, style: style, footer: footer{setting: d.Totals, emit: emit}}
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
	if t.style.trailing {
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
		c := column{t.Columns[field], field, field == ""}
		for suffix := ""; c.name == "" || c.unnamed && taken[c.name]; suffix += "_" {
			c.name = nameAt(i+1) + suffix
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
	role := t.footer.judge(row, len(t.columns), short)
	if short && row.unended && (role != noteRow || len(row.cells) > 1) {
		return fmt.Errorf("%s:%d: the file ends after %d of this row's %d cells, so it seems to be cut off; export it again, or remove the line if it is a footer",
			t.name, row.line, len(row.cells), len(t.columns))
	}
	var out connector.Row
	if t.footer.emit != nil {
		out = t.row(row)
	}
	return t.footer.add(out, role)
}

var errTitle = errors.New("this row reads like a title; set `header_row` to the title's last row, or to `none` if it is an item")

// isTitle is true of text that is alone in its row.
func isTitle(cells []string) bool {
	first := slices.IndexFunc(cells, filled)
	return first >= 0 && hasLetter(cells[first]) && !slices.ContainsFunc(cells[first+1:], filled)
}

func (t *table) isShort(row *record) bool {
	return len(row.cells) < len(t.columns) && !row.ragged && !t.PadRows
}

// misfit reports a row whose cells may stand under the wrong names.
func (t *table) misfit(row *record) error {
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
	model := "the header"
	if t.ColumnNames != nil {
		model = "`column_names`"
	} else if t.Headerless() {
		model = "the first row"
	}
	if !row.ragged && t.Escape == "" && slices.ContainsFunc(row.cells, func(cell string) bool { return strings.HasSuffix(cell, `\`) }) {
		remedy = "if a backslash escapes the next character, set `escape: backslash`"
	}
	return fmt.Errorf("row has %d cells, %s has %d; %s", have, model, want, remedy)
}

func (t *table) row(row *record) connector.Row {
	if row.merges != nil {
		t.spread(row)
	}
	out := connector.Row{At: connector.Position{Name: t.name, Line: row.line}, Err: row.err}
	if out.Err == nil {
		out.Err = t.misfit(row)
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
