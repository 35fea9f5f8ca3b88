package sim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// An itemKey is an item and the key of a row that it wrote.
type itemKey struct {
	item item.Identity
	key  string
}

// A store is what a model destination holds.
type store struct {
	traits Step
	rows   map[string]*row
	// removed lists the rows that jetferry deleted during the latest command.
	removed []*row
	// deletedByOthers lists the rows that others deleted.
	deletedByOthers []*row
	// takenOver lists the rows that another item than their writer wrote or deleted during the latest command.
	takenOver []itemKey
	// gone holds, for each item, its row that others deleted, until the item is written again.
	gone map[item.Identity]*row
	// rejected lists the items whose writes and deletes are refused for now.
	rejected []item.Identity
	// files holds the source's bytes by the name of their file.
	files files
	// judge is shown each write before it lands, and breaches lists what it has found during the latest command.
	judge    func(*store, *row, connector.Request)
	breaches []breach
	// sequence is the last key assigned. As in a database, an aborted transaction does not take it back.
	sequence *int
	changes  int
}

func newStore(traits Step) *store {
	return &store{traits: traits, rows: map[string]*row{}, gone: map[item.Identity]*row{}, files: files{}, sequence: new(0)}
}

func (s *store) clone() *store {
	c := *s
	c.rows, c.gone, c.removed = map[string]*row{}, maps.Clone(s.gone), slices.Clone(s.removed)
	c.takenOver, c.breaches = slices.Clone(s.takenOver), slices.Clone(s.breaches)
	for key, r := range s.rows {
		c.rows[key] = r.clone()
	}
	return &c
}

func (s *store) sorted() (rows []*row) {
	for _, key := range slices.Sorted(maps.Keys(s.rows)) {
		rows = append(rows, s.rows[key])
	}
	return rows
}

func (s *store) records() (records []item.Object) {
	for _, r := range s.sorted() {
		records = append(records, r.fields)
	}
	return records
}

// normal gives a value as the destination stores it.
func (s *store) normal(name string, v any) any {
	switch v := v.(type) {
	case string:
		if name == "key" && s.traits.has("folds") {
			return strings.ToLower(v)
		}
		if name == "name" && s.traits.has("normalises") {
			return strings.ToUpper(strings.TrimSpace(v))
		}
	case []any:
		if s.traits.has("normalises") {
			return slices.SortedFunc(slices.Values(v), func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
		}
	}
	return v
}

// keyOf gives the key under which a record with these fields is stored.
func (s *store) keyOf(fields item.Object) string {
	text, _ := item.Text(fields["key"])
	return s.normal("key", text).(string)
}

func (s *store) assignKey() string {
	if s.traits.has("reuses") {
		*s.sequence = 0
		for key := range s.rows {
			*s.sequence = max(*s.sequence, atoi(key))
		}
	}
	for {
		*s.sequence++
		if key := strconv.Itoa(*s.sequence); s.rows[key] == nil {
			return key
		}
	}
}

// insert adds a row that has only its key.
func (s *store) insert(key string) *row {
	r := &row{fields: item.Object{"key": key}, edits: map[string][]any{}, protected: item.Object{}, displaced: item.Object{}}
	s.rows[key] = r
	if s.traits.has("fills") {
		r.fields["created"] = s.stamp()
	}
	return r
}

func (s *store) stamp() string { return time.Unix(1e9+int64(s.changes), 0).UTC().Format(time.RFC3339) }

func (s *store) touch(r *row) {
	s.changes++
	if s.traits.has("fills") {
		r.fields["modified"] = s.stamp()
	}
}

// show gives a row as a read does. A table has every column in every row.
func (s *store) show(r *row) item.Object {
	if r == nil {
		return nil
	}
	shown := item.Object{}
	if s.traits.Verb == "table" {
		shown = item.Object{"name": nil, "note": nil, "tags": nil, "mail": nil, "extra": nil}
	}
	maps.Copy(shown, r.fields)
	return shown
}

// matching lists the rows that have these values.
func (s *store) matching(values item.Object) []*row {
	return slices.DeleteFunc(s.sorted(), func(r *row) bool {
		for name, v := range values {
			if v == nil || !same(r.fields[name], v) {
				return true
			}
		}
		return false
	})
}

// withMail lists the rows that have a value in the field that is unique, or matched.
func (s *store) withMail(mail any) []*row { return s.matching(item.Object{"mail": mail}) }

// find gives the row that a request names, by its key or else by its match.
func (s *store) find(request connector.Request) (*row, *item.Failure) {
	if request.Key != nil {
		return s.rows[s.keyOf(request.Key)], nil
	}
	switch rows := s.matching(request.Match); len(rows) {
	case 0:
		return nil, nil
	case 1:
		return rows[0], nil
	}
	return nil, item.Fail(item.Collision, "several records match")
}
