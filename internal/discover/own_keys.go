package discover

import (
	"maps"
	"slices"

	"encoding/json"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// ownKeys answers the calls of ref by which an item asks for its own key at an earlier destination. Only
// the replica that writes the item knows that, so the discoverer maps it with a stand-in.
type ownKeys struct {
	def      *definition.Migration
	from     *definition.Destination
	identity item.Identity
	standIn  json.Number
	// asked is the last target for which the stand-in was given.
	asked *definition.Destination
}

// before gives refs that leave all other calls to others.
func (o *ownKeys) before(others mapping.Refs) mapping.Refs {
	if !o.from.RefersBack {
		return others
	}
	return func(target string, id item.Identity) (any, bool) {
		ref := o.def.Refs[target]
		if id != o.identity || !o.def.IsEarlier(ref, o.from) {
			return others(target, id)
		}
		o.asked = ref.Destination
		return ref.StandIn(o.standIn), true
	}
}

// mapKnownFields maps an item, and leaves out the fields that depend on its own keys. The record is nil if that
// is so of its key, which then needs no check: it is made of one that the item alone holds.
func mapKnownFields(def *definition.Migration, t *coord.Target, expr *mapping.Expr, c *candidate) (item.Object, error) {
	if !t.Def.RefersBack {
		return expr.Record(c.value, c.entry.Ref)
	}
	own := ownKeys{def: def, from: t.Def, identity: c.entry.Identity, standIn: "1"}
	record, err := expr.Record(c.value, own.before(c.entry.Ref))
	if own.asked == nil {
		return record, err
	}
	// The real key may fare better, and otherwise the replica reports the error.
	own.standIn = "2"
	other, otherErr := expr.Record(c.value, own.before(c.entry.Ref))
	dependent := func(name string) bool { return !item.Equal(record[name], other[name]) }
	switch {
	case err == nil && otherErr == nil && !slices.ContainsFunc(slices.Concat(t.Traits.Key, t.Def.Match), dependent):
		maps.DeleteFunc(record, func(name string, _ any) bool { return dependent(name) })
		return record, nil
	case own.asked.Existing == definition.Keep:
		return nil, item.Fail(item.Mapping, "%s: its key is made of the key at %s, which other items may share; write it in a migration of its own", t.Name, own.asked.Name)
	}
	return nil, nil
}
