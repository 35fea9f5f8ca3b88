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
	// IsStatement says that the record is a statement of a schema, which is shown whole.
	IsStatement bool `json:"-"`

	// id tells the record from others, and current is what it held before the dry run.
	id      item.Hash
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
func (o *Overlay) Changes(migration string) []Change {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.changes[migration]
}

// addChange keeps a request for Changes, while there is room. A record that is written several
// times shows as one change. replaces says that a write replaces the whole record, so it has no diff.
func (o *Overlay) addChange(dest *definition.Destination, r connector.Request, deletes, replaces bool) {
	// A schema's statements are few, and each matters.
	showAll := dest.Info.Schema
	if o.show == 0 && !showAll {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	id, _ := item.HashOf([]any{dest.Name, r.Key})
	list := o.changes[dest.Migration]
	i := slices.IndexFunc(list, func(c Change) bool { return c.id == id })
	var earlier *Change
	switch {
	case i >= 0:
		earlier = &list[i]
	case len(list) < o.show || showAll:
		i, list = len(list), append(list, Change{})
	default:
		return
	}
	c := newChange(dest, r, earlier, deletes)
	c.id = id
	if !replaces {
		var after item.Object
		if !deletes {
			after = r.Merged()
		}
		c.Diff = diff(c.current, after, dest.Info.Typed)
	}
	list[i] = c
	o.changes[dest.Migration] = list
}

// newChange describes a request, together with the earlier change to the same record if there is one.
func newChange(dest *definition.Destination, r connector.Request, earlier *Change, deletes bool) Change {
	c := Change{Identity: r.Item, Destination: dest.Name, Key: encode(r.Key), IsStatement: dest.Info.Schema, current: r.Current}
	tracked, dropsFields := r.Tracked, false
	if earlier != nil {
		c.current, tracked = earlier.current, earlier.Action != "create"
		// A restore that follows the item's own write takes back the fields that the item no longer has.
		dropsFields = r.Restore && !r.Final && earlier.Identity == r.Item && earlier.sent != nil
	}
	switch {
	case deletes:
		c.Action = "delete"
	case dropsFields:
		c.Action, c.sent = earlier.Action, connector.Request{Current: earlier.sent, Record: r.Record}.Merged()
		c.Record = encode(c.sent)
	case r.Restore:
		c.Action, c.Record = "restore", encode(r.Record)
	case c.current != nil || tracked && dest.Owned:
		c.Action, c.sent, c.Record = "update", r.Record, encode(r.Record)
	default:
		c.Action, c.sent, c.Record = "create", r.Record, encode(r.Record)
	}
	return c
}

func encode(v any) jsontext.Value {
	data, _ := item.Encode(withPlaceholderText(v)) // Whatever reaches a destination has been hashed, and so encodes.
	return data
}

// diff lists the fields that differ. typed says that the destination converts text to the type of its column.
func diff(before, after item.Object, typed bool) (fields []Field) {
	both := item.Object{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		from, had := before[name]
		to, has := after[name]
		if had == has && item.Equal(from, to) || typed && parsesAs(to, from) {
			continue
		}
		field := Field{Name: name}
		if had {
			field.From = encode(from)
		}
		if has {
			field.To = encode(to)
		}
		fields = append(fields, field)
	}
	return fields
}

// parsesAs reports whether sent is a string that spells a stored value of another type, as "7.50" does 7.5.
func parsesAs(sent, stored any) bool {
	text, isText := sent.(string)
	if _, wasText := stored.(string); !isText || wasText {
		return false
	}
	parsed, err := item.Decode([]byte(text))
	return err == nil && parsed != nil && item.Equal(stored, parsed)
}
