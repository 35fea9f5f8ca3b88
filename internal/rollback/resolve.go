package rollback

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Resolve records what a person found out about an item's ambiguous create: the key of the
// record that it made, as a value or an object, or nil if it made none.
func Resolve(ctx context.Context, m *coord.Migration, id item.Identity, key any) (coord.Report, error) {
	tracked := &tracking.Item{Identity: id}
	holders := map[item.Hash]item.Identity{}
	return m.Lead(ctx, coord.Plan{
		Run: kv.Run{Kind: kv.Resolve},
		Tracked: func(change kv.Change) error {
			if change.Token == id.Token() {
				whole, err := change.Entry.Decode()
				tracked = whole
				return err
			}
			if t := change.Tracking; t.Identity != id && key != nil {
				for _, r := range t.Held() {
					held, _ := coord.DecodeKey(r.Key)
					holders[keyHash(r.Destination, held)] = t.Identity
				}
			}
			return nil
		},
		Work: func(ctx context.Context, l *coord.Leader) (err error) {
			i := slices.IndexFunc(tracked.Records, func(r *tracking.Record) bool { return r.Create != nil })
			if i < 0 {
				return coord.Refuse("item %s has no create whose outcome is unknown; `jetferry items %s --only failed` lists those that have", id, m.Name)
			}
			var found *tracking.Record
			if key != nil {
				found, err = adopt(ctx, m, tracked.Records[i], key, holders)
				if err != nil {
					return err
				}
			}
			tracked.Replace(tracked.Records[i], found)
			if e := tracked.Error; len(tracked.Records) == 0 && (e == nil || e.Undo) {
				tracked.State = ""
			} else if e != nil {
				e.Message = "resolved; the next run, replay or rollback finishes it"
			}
			if err := m.Store.Put(ctx, l.Run, []*tracking.Item{tracked}); err != nil {
				return err
			}
			l.Count(func(c *kv.Counts) { c.Read, c.Updated = 1, 1 })
			return nil
		},
	})
}

// keyHash hashes a key so that 7 and "7" are alike.
func keyHash(destination string, key item.Object) item.Hash {
	return item.HashText(destination + " " + coord.KeyText(key))
}

// adopt checks a key that a person gave, since a wrong one would have another record overwritten and deleted.
func adopt(ctx context.Context, m *coord.Migration, r *tracking.Record, given any, holders map[item.Hash]item.Identity) (*tracking.Record, error) {
	t := m.Target(r.Destination)
	fields, isObject := given.(item.Object)
	if !isObject {
		fields = item.Object{t.Traits.Key[0]: given}
	}
	key, lacking := item.Pick(fields, t.Traits.Key)
	if key == nil {
		return nil, coord.Refuse("--key lacks %q; give a JSON object with the fields %q", lacking, t.Traits.Key)
	}
	if holder, held := holders[keyHash(t.Name, key)]; held {
		return nil, coord.Refuse("the record %s is that of item %s", item.Preview(key), holder)
	}
	keyed, err := r.Keyed(key)
	if err != nil || t.Def.Owned {
		return keyed, err
	}
	results, err := t.ReadTracked(ctx, []*tracking.Record{keyed})
	switch {
	case err != nil:
		return nil, err
	case results[0].Failure != nil:
		return nil, t.WrapError(results[0].Failure)
	case results[0].Record == nil:
		return nil, coord.Refuse("destination %s has no record %s", t.Name, item.Preview(key))
	}
	keyed.AcceptAll(results[0].Record)
	return keyed, nil
}
