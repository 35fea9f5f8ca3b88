package httpsource

import (
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// idFields are the usual names of a row's own id, best first.
var idFields = []string{"id", "_id", "Id", "ID", "gid", "uuid", "guid", "uid", "sid", "sys_id", "pk", "key"}

// seenRows is how a scan that watches for drift recognises rows.
//
// A row's id finds it in another reply, where a signed link or a counter may differ. The id is the
// item's identity, or else the value of idField, or else the hash of the whole row.
type seenRows struct {
	// idField is used where the definition gives no identity. It is chosen once, and may be "".
	idField string
	chosen  bool
	// repeats says that two rows had the same id before any had moved.
	repeats bool
	// seen holds the ids of the rows that were emitted, and their hashes where markSeen compares those.
	seen map[item.Hash]bool
}

func (s *scan) rowIDs(p *page) (ids []item.Hash, err error) {
	if err := s.chooseID(p); err != nil {
		return nil, err
	}
	err = p.emit(func(row connector.Row) error {
		ids = append(ids, s.rowID(row))
		return nil
	})
	return ids, err
}

// chooseID takes the first of idFields that tells apart all the rows of the first page that has any.
func (s *scan) chooseID(p *page) error {
	if s.chosen || s.env.Identify != nil || p.rows.Count == 0 {
		return nil
	}
	fields, ids := slices.Clone(idFields), map[item.Hash]bool{}
	err := p.emit(func(row connector.Row) error {
		fields = slices.DeleteFunc(fields, func(field string) bool {
			id, has := idOf(row, field)
			repeat := ids[id]
			ids[id] = true
			return !has || repeat
		})
		return nil
	})
	s.chosen = true
	if len(fields) > 0 {
		s.idField = fields[0]
	}
	return err
}

func idOf(row connector.Row, field string) (id item.Hash, has bool) {
	v, _ := sources.FieldAt(row.Value, []string{field})
	id, _ = item.HashOf([]any{field, v}) // A row that is no JSON value fails later, by itself.
	return id, v != nil
}

func rowHash(row connector.Row) item.Hash {
	hash, _ := item.HashOf(row.Value) // As in idOf.
	return hash
}

func (s *scan) rowID(row connector.Row) item.Hash {
	if s.env.Identify != nil {
		if id, ok := s.env.Identify(row.Value); ok {
			return item.HashText(id)
		}
	} else if id, has := idOf(row, s.idField); has && s.idField != "" {
		return id
	}
	return rowHash(row)
}

// markSeen records a row, and reports whether it was seen before. It compares whole rows where an id
// may be shared by different rows, so that none of them is dropped as a repeat.
func (s *scan) markSeen(row connector.Row, id item.Hash) (repeat bool) {
	if !s.moved && s.seen[id] {
		s.repeats = true
	}
	// idField is a guess. Rely on it only for gathered rows, where a row that came twice would not show as a duplicate item.
	idIsReliable := s.env.Identify != nil || s.env.IntoArrays && !s.repeats
	key := id
	if s.env.DuplicatesEndRun || !idIsReliable {
		key = rowHash(row)
	}
	repeat = s.seen[key]
	s.seen[key], s.seen[id] = true, true
	return repeat
}

// samePage reports whether no row has moved between two readings of a page. Rows with no ids are
// compared only by their number and the last one, so that an edit is rarely mistaken for a move.
func (s *scan) samePage(a, b *page) bool {
	if s.env.Identify != nil || s.idField != "" {
		return a.idsHash == b.idsHash
	}
	return a.served == b.served && a.last() == b.last()
}
