package dryrun

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

// A Change is what would happen to one record.
type Change struct {
	Identity    item.Identity `json:"identity"`
	Destination string        `json:"destination"`
	// Action is create, update, restore or delete.
	Action string         `json:"action"`
	Key    jsontext.Value `json:"key"`
	// Record is what would be sent.
	Record jsontext.Value `json:"record,omitzero"`
	Diff   []Field        `json:"diff"`

	slot    item.Hash
	current item.Object
	// sent is the item's output, if the change writes it.
	sent item.Object
}

// A Field is one that would change. A side is left out where the record lacks the field.
type Field struct {
	Name string         `json:"field"`
	From jsontext.Value `json:"from,omitzero"`
	To   jsontext.Value `json:"to,omitzero"`
}

// Changes gives the first changes of a migration.
func (s *Stage) Changes(migration string) []Change {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changes[migration]
}

func (s *Stage) note(dest *definition.Destination, r connector.Request, deletes, whole bool) {
	if s.Show == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c := Change{Identity: r.Item, Destination: dest.Name, Action: "create", current: r.Current}
	c.slot, _ = item.HashOf([]any{dest.Name, r.Key})
	list := s.changes[dest.Migration]
	// A record that is written in two passes shows as one change.
	i := slices.IndexFunc(list, func(earlier Change) bool { return earlier.slot == c.slot })
	retracts := false
	switch {
	case i >= 0:
		// The restore that follows an item's write takes back the fields that it no longer has.
		retracts = r.Restore && !r.Final && list[i].Identity == r.Item && list[i].sent != nil
		c.current, r.Tracked = list[i].current, list[i].Action != "create"
	case len(list) < s.Show:
		i, list = len(list), append(list, Change{})
	default:
		return
	}
	after := r.Merged()
	switch {
	case deletes:
		c.Action, after = "delete", nil
	case retracts:
		c.Action, c.sent = list[i].Action, connector.Request{Current: list[i].sent, Record: r.Record}.Merged()
		r.Record = c.sent
	case r.Restore:
		c.Action = "restore"
	case c.current != nil || r.Tracked && dest.Owned:
		c.Action = "update"
	}
	if !deletes && !r.Restore {
		c.sent = r.Record
	}
	c.Key = encoded(r.Key)
	if !deletes {
		c.Record = encoded(r.Record)
	}
	if !whole {
		c.Diff = diff(c.current, after, dest.Info.Typed)
	}
	if list[i] = c; s.changes == nil {
		s.changes = map[string][]Change{}
	}
	s.changes[dest.Migration] = list
}

func encoded(v any) jsontext.Value {
	data, _ := item.Encode(shown(v)) // Whatever reaches a destination has been hashed, and so encodes.
	return data
}

// diff lists the fields that differ. A database reads the text "7.50" as the number 7.5.
func diff(before, after item.Object, typed bool) (fields []Field) {
	both := item.Object{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		from, had := before[name]
		to, has := after[name]
		if text, isText := to.(string); isText && typed {
			if _, wasText := from.(string); !wasText {
				if parsed, err := item.Decode([]byte(text)); err == nil && parsed != nil && alike(from, parsed) {
					continue
				}
			}
		}
		if had == has && alike(from, to) {
			continue
		}
		field := Field{Name: name}
		if had {
			field.From = encoded(from)
		}
		if has {
			field.To = encoded(to)
		}
		fields = append(fields, field)
	}
	return fields
}

func alike(a, b any) bool {
	x, _ := item.HashOf(a)
	y, _ := item.HashOf(b)
	return x == y
}
