package coord

import (
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// IsPassword reports whether a field's name says that its value is not to be shown.
func IsPassword(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "passw") || strings.Contains(name, "passphrase") || strings.Contains(name, "secret")
}

// Compares reports whether the definition lets a field be read back.
func (t *Target) Compares(name string) bool {
	return !slices.Contains(t.Def.WriteOnly, name) && !slices.Contains(t.Def.CreateOnly, name) && !slices.Contains(t.Traits.Unread, name)
}

// Hides reports whether a record does not show a field by design. An API gives no passwords back.
func (t *Target) Hides(record item.Object, name string) bool {
	return !t.Compares(name) || !t.Traits.Literal && record[name] == nil && IsPassword(name)
}

// Readable gives a record without the fields that the definition says cannot be read back.
func (t *Target) Readable(record item.Object) item.Object {
	if len(t.Def.WriteOnly)+len(t.Def.CreateOnly)+len(t.Traits.Unread) == 0 {
		return record
	}
	readable := maps.Clone(record)
	maps.DeleteFunc(readable, func(name string, _ any) bool { return !t.Compares(name) })
	return readable
}

// Updatable gives a record without the fields that only a create sends.
func (t *Target) Updatable(record item.Object) item.Object {
	if len(t.Def.CreateOnly) == 0 {
		return record
	}
	updatable := maps.Clone(record)
	maps.DeleteFunc(updatable, func(name string, _ any) bool { return slices.Contains(t.Def.CreateOnly, name) })
	return updatable
}

// Edited lists the fields of a tracked record that a read shows as changed by someone else.
func (t *Target) Edited(r *tracking.Record, read connector.Result) (names []string) {
	if r.View == t.View {
		names = r.Edited(read.Record)
	} else {
		names = r.EditedIn(read.Record, read.Raw)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !t.Compares(name) })
}

// FilledIn lists the fields that someone else has filled in a record that jetferry made.
func (t *Target) FilledIn(r *tracking.Record, current item.Object) []string {
	return slices.DeleteFunc(r.FilledIn(current), func(name string) bool {
		return slices.Contains(t.Def.SelfFilled, name) || slices.Contains(t.Traits.Key, name) || !t.Compares(name)
	})
}

// KeyOf gives the key of a tracked record. It refuses one that has other fields than the destination's
// key has now, since that would name no record, or another.
func (t *Target) KeyOf(r *tracking.Record) (item.Object, error) {
	key, err := DecodeKey(r.Key)
	if err != nil {
		return nil, err
	}
	if picked, _ := item.Pick(key, t.Traits.Key); len(picked) != len(key) {
		return nil, Refuse("tracking names its records by %s, and the key is now %s, so none would be found. "+
			"Change it back, and then run `jetferry rollback %s` or `jetferry forget %[3]s` before you change it",
			strings.Join(slices.Sorted(maps.Keys(key)), ", "), strings.Join(t.Traits.Key, ", "), t.Def.Migration)
	}
	return key, nil
}

// Preview shows a field's value in a message.
func Preview(record item.Object, name string) string {
	value, present := record[name]
	switch {
	case !present:
		return "absent"
	case IsPassword(name):
		return "(not shown)"
	}
	return item.Preview(value)
}
