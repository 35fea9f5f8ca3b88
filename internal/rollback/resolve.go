package rollback

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/batch"

	"github.com/jetferry/jetferry/internal/definition"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Resolve records what a person found out about an item's ambiguous create: the key of the
// record that it made, as a value or an object, or nil if it made none. For a create that has failed,
// the key is that of a record which was there already, and which the item then adopts.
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
			if i := slices.IndexFunc(tracked.Records, func(r *tracking.Record) bool { return r.Create != nil }); i >= 0 {
				err = settleCreate(ctx, m, tracked, tracked.Records[i], key, holders)
			} else {
				err = adoptExisting(ctx, l, tracked, key)
			}
			if err != nil {
				return err
			}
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

// settleCreate replaces an open create by the record that it made, if any.
func settleCreate(ctx context.Context, m *coord.Migration, tracked *tracking.Item, open *tracking.Record, given any, holders map[item.Hash]item.Identity) error {
	if given == nil {
		tracked.Replace(open, nil)
		return checkTaskEnded(ctx, m.Target(open.Destination), open)
	}
	key, record, err := checkKey(ctx, m.Target(open.Destination), given, holders)
	if err != nil {
		return err
	}
	keyed, err := open.Keyed(key)
	if record != nil {
		keyed.AcceptAll(record)
	}
	keyed.Task = ""
	tracked.Replace(open, keyed)
	return err
}

// checkTaskEnded refuses to take a create for absent while its task may yet make the record, or has.
func checkTaskEnded(ctx context.Context, t *coord.Target, open *tracking.Record) error {
	if t == nil || open.Task == "" {
		return nil
	}
	awaiter, awaits := t.Connector.(connector.Awaiter)
	request, err := batch.TaskRequest(t, open)
	if err != nil || !awaits {
		return err
	}
	results, err := awaiter.Await(ctx, []connector.Request{request})
	if err != nil {
		return t.WrapError(err)
	}
	if end := results[0]; end.Failure == nil || end.Task != "" && end.Failure.Category != item.Ambiguous {
		return coord.Refuse("the task of its create is still running, or has made the record; the next run or rollback waits for it")
	}
	return nil
}

// adoptExisting links a failed item to a record at the first destination where it has none.
func adoptExisting(ctx context.Context, l *coord.Leader, tracked *tracking.Item, given any) error {
	m := l.Migration
	i := slices.IndexFunc(m.Targets, func(t *coord.Target) bool { return coord.ReferredRecord(tracked, t.Name) == nil })
	switch {
	case given == nil:
		return coord.Refuse("item %s has no create whose outcome is unknown; `jetferry items %s --only failed` lists those that have", tracked.Identity, m.Name)
	case tracked.Error == nil || tracked.Error.Undo || i < 0:
		return coord.Refuse("item %s has no create that has failed; `jetferry items %s --only failed` lists the failures", tracked.Identity, m.Name)
	case slices.ContainsFunc(tracked.Held(), func(r *tracking.Record) bool { return r.Destination == m.Targets[i].Name }):
		return coord.Refuse("item %s has a record at %s already, whose write is not finished; run or replay it", tracked.Identity, m.Targets[i].Name)
	case !m.Targets[i].Traits.AssignsKeys:
		return coord.Refuse("destination %s takes its keys from `map`; give the item that key there", m.Targets[i].Name)
	case m.Targets[i].Def.Existing == definition.Fail:
		return coord.Refuse("destination %s has `existing: fail`, so it adopts no record; set that to keep or update", m.Targets[i].Name)
	case m.Targets[i].Def.Owned:
		return coord.Refuse("destination %s is `owned`, so a record that is there could not be saved for a rollback; remove `owned`", m.Targets[i].Name)
	}
	t := m.Targets[i]
	key, _, err := checkKey(ctx, t, given, nil)
	if err != nil {
		return err
	}
	failures, err := m.CheckAdoptions(ctx, []item.Identity{tracked.Identity}, []*coord.WantedKey{{Target: t, Values: key}})
	if err != nil {
		return err
	}
	if failure := failures[tracked.Identity]; failure != nil {
		return coord.Refuse("%v", failure)
	}
	return tracked.Adopt(t.Name, key, l.Run.Number)
}

// checkKey checks a key that a person gave, since a wrong one would have another record overwritten and deleted.
// It gives the record too, unless the destination is `owned`.
func checkKey(ctx context.Context, t *coord.Target, given any, holders map[item.Hash]item.Identity) (key, record item.Object, _ error) {
	fields, isObject := given.(item.Object)
	if !isObject {
		fields = item.Object{t.Traits.Key[0]: given}
	}
	key, lacking := item.Pick(fields, t.Traits.Key)
	if key == nil {
		return nil, nil, coord.Refuse("--key lacks %q; give a JSON object with the fields %q", lacking, t.Traits.Key)
	}
	if holder, held := holders[keyHash(t.Name, key)]; held {
		return nil, nil, coord.Refuse("the record %s is that of item %s", item.Preview(key), holder)
	}
	encoded, err := item.Encode(key)
	if err != nil || t.Def.Owned {
		return key, nil, err
	}
	results, err := t.ReadTracked(ctx, []*tracking.Record{{Destination: t.Name, Key: encoded}})
	switch {
	case err != nil:
		return nil, nil, err
	case results[0].Failure != nil:
		return nil, nil, t.WrapError(results[0].Failure)
	case results[0].Record == nil:
		return nil, nil, coord.Refuse("destination %s has no record %s", t.Name, item.Preview(key))
	}
	return key, results[0].Record, nil
}
