package sqldest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// encode fills in the row's key and cells, the latter in the order of the table's columns.
func (t *tx) encode(r *row, request connector.Request) *item.Failure {
	var err error
	if !r.generated {
		r.key, err = sqldb.EncodeKey(t.key, request.Key)
		if err != nil {
			return rejected(err)
		}
	}
	r.columns, r.cells = make([]*sqldb.Column, 0, len(request.Record)), make([]sqldb.Cell, 0, len(request.Record))
	known := 0
	for _, c := range t.table.Columns {
		v, given := request.Record[c.Name]
		if given {
			known++
		}
		var cell sqldb.Cell
		switch inKey := slices.Index(t.key, c); {
		case inKey >= 0 && !r.generated && !r.exists:
			cell = r.key[inKey]
		case inKey >= 0 && !r.generated:
			if !respellsKey(c, v, request.Current) {
				continue
			}
			cell, err = c.Encode(v, request.Restore)
		case inKey >= 0 && v == nil, c.Computed && request.Restore:
			continue
		case !given:
			if r.exists && !c.Computed && slices.Contains(request.Unset, c.Name) {
				r.unset = append(r.unset, c)
			}
			continue
		case c.Computed:
			err = fmt.Errorf("column %q is computed by the database, so it cannot take %s; leave it out of `map`", c.Name, item.Preview(v))
		default:
			cell, err = c.Encode(v, request.Restore)
		}
		if err != nil {
			return rejected(err)
		}
		r.columns, r.cells = append(r.columns, c), append(r.cells, cell)
	}
	if known < len(request.Record) {
		return t.checkFields(slices.Sorted(maps.Keys(request.Record)))
	}
	if _, bytes := r.size(); t.table.MaxRow > 0 && bytes > t.table.MaxRow {
		return item.Fail(item.Rejected, "the row has %d bytes, more than the server takes at once; raise its max_allowed_packet", bytes)
	}
	return nil
}

// respellsKey reports whether a key column is to get other text that it takes as equal, as "Ann" for "ann".
// An update writes a key column only then.
func respellsKey(c *sqldb.Column, v any, current item.Object) bool {
	_, isText := v.(string)
	return isText && c.Kind == sqldb.Text && current != nil && current[c.Name] != v
}

// checkFields fails for the first field that has no column.
func (t *tx) checkFields(fields []string) *item.Failure {
	for _, name := range fields {
		if t.table.Column(name) == nil {
			return item.Fail(item.Rejected, "table %q has no column %q; add it, or leave the field out of `map`", t.table.Name, name)
		}
	}
	return nil
}

// record decodes a whole row.
func (t *tx) record(stored []sqldb.Cell) item.Object {
	record := make(item.Object, len(stored))
	for i, c := range t.table.Columns {
		record[c.Name] = c.Decode(stored[i], sqldb.Restorable)
	}
	return record
}

func rejected(err error) *item.Failure { return item.Fail(item.Rejected, "%v", err) }
