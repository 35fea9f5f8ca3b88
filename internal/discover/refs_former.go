package discover

import (
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// formerKeys gives a JSON array of the keys of the records that jetferry has deleted for an item at a target of ref, or nil.
// A destination may have cleared the references to those, which is then no edit.
func formerKeys(ref definition.Ref, t *tracking.Item) (list []byte) {
	ref.Stored = false
	for _, r := range t.Records {
		if r.Destination != ref.Destination.Name || r.State != tracking.Removed || r.Key == nil {
			continue
		}
		if key, err := coord.RefValue(ref, r); err == nil {
			list = append(append(list, ','), key...)
		}
	}
	if list == nil {
		return nil
	}
	list[0] = '['
	return append(list, ']')
}

func (r *references) noteFormer(target string, t *tracking.Item) {
	if keys := formerKeys(r.m.Def.Refs[target], t); keys != nil {
		r.former[events.FormerName(target, t.Identity)] = keys
	}
}

// addFormer gives an entry the former keys of an item that it refers to. They do not count in its version.
func (r *references) addFormer(entry *events.Entry, target string, identity item.Identity) {
	if name := events.FormerName(target, identity); r.former[name] != nil {
		entry.Refs[name] = r.former[name]
	}
}
