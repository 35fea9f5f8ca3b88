package replication

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pglogrepl"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

// A route leads from a relation to a wanted table that has its rows.
type route struct {
	table int
	key   []column
	// places has where a tuple has the key's columns. It is empty if the log cannot give the key.
	places []int
}

// routesOf lists the routes by the oid of their relation.
func routesOf(s *survey) map[uint32][]route {
	routes := map[uint32][]route{}
	for i, t := range s.tables {
		for _, r := range t.relations {
			known := slices.ContainsFunc(routes[r.OID], func(other route) bool { return other.table == i })
			if t.unlogged == "" && !known {
				routes[r.OID] = append(routes[r.OID], route{table: i, key: sqldb.Map(t.Key, r.column)})
			}
		}
	}
	return routes
}

// locate finds the key in a relation as it was at that point of the log, when it may have had other columns or another identity.
func (r *route) locate(columns []*pglogrepl.RelationMessageColumn) {
	const inIdentity = 1
	r.places = sqldb.Map(r.key, func(want column) int {
		return slices.IndexFunc(columns, func(c *pglogrepl.RelationMessageColumn) bool {
			return c.Name == want.Name && c.DataType == want.Type && c.Flags&inIdentity != 0
		})
	})
	if slices.Contains(r.places, -1) {
		r.places = nil
	}
}

// keyOf returns nil for a key that has a NULL or cannot be known. An update leaves an unchanged
// TOASTed value out of its new tuple, so that comes from the old one, which may be nil.
func (r *route) keyOf(tuple, old *pglogrepl.TupleData) (key []sqldb.Cell) {
	for _, place := range r.places {
		cell := tuple.Columns[place]
		if cell.DataType == pglogrepl.TupleDataTypeToast && old != nil {
			cell = old.Columns[place]
		}
		if cell.DataType != pglogrepl.TupleDataTypeText {
			return nil
		}
		key = append(key, string(cell.Data))
	}
	return key
}

// A decoder turns the messages of pgoutput into commits.
type decoder struct {
	routes map[uint32][]route
	// emit takes a commit with no position, and the LSN that follows it.
	emit func(pglogrepl.LSN, changelog.Commit)

	inTransaction bool
	xid           uint32
	changes       changelog.Changes
}

func (d *decoder) decode(data []byte) error {
	message, err := pglogrepl.Parse(data)
	if err != nil {
		return fmt.Errorf("decode a message of pgoutput: %w", err)
	}
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.inTransaction, d.xid = true, m.Xid
	case *pglogrepl.RelationMessage:
		for i := range d.routes[m.RelationID] {
			d.routes[m.RelationID][i].locate(m.Columns)
		}
	case *pglogrepl.InsertMessage:
		d.addRow(m.RelationID, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		d.addRow(m.RelationID, m.OldTuple, m.NewTuple)
	case *pglogrepl.DeleteMessage:
		d.addRow(m.RelationID, m.OldTuple, nil)
	case *pglogrepl.TruncateMessage:
		for _, oid := range m.RelationIDs {
			for _, r := range d.routes[oid] {
				d.changes.Add(changelog.Change{Table: r.table})
			}
		}
	case *pglogrepl.CommitMessage:
		d.inTransaction = false
		d.emit(m.TransactionEndLSN, changelog.Commit{ID: strconv.FormatUint(uint64(d.xid), 10), Time: m.CommitTime, Changes: d.changes.Take()})
	}
	return nil
}

// addRow takes a row before and after a change. An update that keeps the replica identity may have no row before.
func (d *decoder) addRow(oid uint32, before, after *pglogrepl.TupleData) {
	for _, r := range d.routes[oid] {
		var key []sqldb.Cell
		if after != nil {
			key = r.keyOf(after, before)
		}
		if before != nil {
			if old := r.keyOf(before, nil); after == nil || !slices.Equal(old, key) {
				d.changes.Add(changelog.Change{Table: r.table, Key: old, Removed: true})
			}
		}
		if after != nil {
			d.changes.Add(changelog.Change{Table: r.table, Key: key})
		}
	}
}
