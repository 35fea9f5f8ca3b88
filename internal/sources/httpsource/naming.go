package httpsource

import (
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// idFields are the usual names of a row's own id, best first.
var idFields = []string{"id", "_id", "Id", "ID", "gid", "uuid", "guid", "uid", "sid", "sys_id", "pk", "key"}

// naming is how a scan of counted pages knows rows again. A row's name finds it in another reply, in which
// a signed link or a counter may differ. Its key says whether it was emitted, so two rows must not share one.
type naming struct {
	// idField names the rows where the definition does not. It is chosen once, and may be none.
	idField         string
	chosen, repeats bool
	// seen holds the names and the keys of the rows that were emitted.
	seen map[item.Hash]bool
}

func (n *naming) idsAreUnique() bool { return n.idField != "" && !n.repeats }

func (s *scan) nameRows(p *page) (names []item.Hash, err error) {
	if err := s.chooseID(p); err != nil {
		return nil, err
	}
	err = p.emit(func(row connector.Row) error {
		names = append(names, s.name(row))
		return nil
	})
	return names, err
}

// chooseID takes the first of idFields that tells apart all the rows of the first page that has any.
func (s *scan) chooseID(p *page) error {
	if s.chosen || s.input.Identify != nil || p.rows.Count == 0 {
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
	v, _ := sources.Has(row.Value, []string{field})
	id, _ = item.HashOf([]any{field, v}) // A row that is no JSON value fails later, by itself.
	return id, v != nil
}

func content(row connector.Row) item.Hash {
	hash, _ := item.HashOf(row.Value) // As in idOf.
	return hash
}

func (s *scan) name(row connector.Row) item.Hash {
	if s.input.Identify != nil {
		if id, ok := s.input.Identify(row.Value); ok {
			return item.HashText(id)
		}
	} else if id, has := idOf(row, s.idField); has && s.idField != "" {
		return id
	}
	return content(row)
}

// note remembers a row, and reports whether it is to be emitted. Until rows move, a repeat is the source's own.
// An id is a guess, so it is the key only where a row that came twice would not show as a duplicate item.
func (s *scan) note(row connector.Row, name item.Hash) bool {
	s.repeats = s.repeats || !s.moved && s.seen[name]
	key := name
	if s.input.Strict || s.input.Identify == nil && (!s.input.Gathered || s.repeats) {
		key = content(row)
	}
	repeat := s.seen[key]
	s.seen[key], s.seen[name] = true, true
	return !repeat || !s.moved
}

// same reports whether two readings of a page end at the same place. Where rows have no names, an edit must not pass for a move.
func (s *scan) same(a, b *page) bool {
	if s.input.Identify != nil || s.idField != "" {
		return a.lineup == b.lineup
	}
	return a.served == b.served && a.last() == b.last()
}
