package sqlsource

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A row of more than longRow bytes is encoded at once if it is to be buffered, so that the buffer knows its size.
const longRow = 16 << 10

// A rowDecoder turns the rows of one result into items.
type rowDecoder struct {
	source   *source
	fidelity sqldb.Fidelity
	columns  []*sqldb.Column
	types    item.Types
	count    int
}

func (s *source) newRowDecoder(columns []*sqldb.Column) *rowDecoder {
	d := &rowDecoder{source: s, columns: columns}
	if s.env.OnlyTyped {
		// Only a SQL destination understands marks.
		d.fidelity = sqldb.Marked
	}
	if s.env.Typed {
		names := map[string]string{}
		for _, column := range columns {
			if name := column.TypeName(); name != "" {
				names[column.Name] = name
			}
		}
		d.types = item.TypesOf(names)
	}
	return d
}

func (d *rowDecoder) next(cells []sqldb.Cell) connector.Row {
	d.count++
	value := make(item.Object, len(cells))
	row := connector.Row{Value: value, Types: d.types, At: connector.Position{Name: d.source.name, Index: d.count}}
	size, longest := d.measure(cells)
	if size > item.MaxSize {
		row.Err = fmt.Errorf("the row is %w, and its longest column is %q; leave that out with a query, or select a part of it", item.ErrTooLarge, longest)
	}
	for i, c := range d.columns {
		if size > item.MaxSize && sizeOf(c, cells[i]) > longRow {
			// The short cells may still name the item.
			continue
		}
		if text, ok := cells[i].(string); ok && !c.Binary && !utf8.ValidString(text) {
			row.Err = fmt.Errorf("column %q holds %s, which is not UTF-8; repair it, or select it as bytes in a query", c.Name, item.Preview(text))
			continue
		}
		decoded := c.Decode(cells[i], d.fidelity)
		value[c.Name] = decoded
		if name := c.CellTypeName(cells[i], decoded); name != "" && d.source.env.Typed {
			row.Types = row.Types.With(c.Name, item.Types(strconv.Quote(name)))
		}
	}
	if size > longRow && row.Err == nil && d.source.buffersRows() {
		row.Raw, row.Err = item.Encode(value)
	}
	return row
}

// measure returns about the size of a row's JSON, and the name of its longest column.
func (d *rowDecoder) measure(cells []sqldb.Cell) (total int, longest string) {
	most := 0
	for i, c := range d.columns {
		size := sizeOf(c, cells[i])
		total += size
		if size > most {
			most, longest = size, c.Name
		}
	}
	return total, longest
}

// sizeOf returns about the size of a cell's JSON, in which bytes are base64.
func sizeOf(c *sqldb.Column, cell sqldb.Cell) int {
	switch cell := cell.(type) {
	case []byte:
		return len(cell) / 3 * 4
	case string:
		switch {
		case cell == sqldb.TooLong:
			return item.MaxSize + 1
		case c.Binary:
			return len(cell) / 3 * 4
		case c.Leaf().Kind == sqldb.Bytes && c.Dialect.Traits().HexBytes:
			return len(cell) / 3 * 2
		}
		return len(cell)
	}
	return 0
}
