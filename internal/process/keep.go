package process

import (
	"bytes"
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// leavesShared reports whether an item's `match` values now name another record than the one that it has, where
// items may share records. A record that the item made is updated in place, unless those values have one already.
func leavesShared(ctx context.Context, t *coord.Target, step batch.Step, r *tracking.Record) (bool, error) {
	if t.Def.Existing != definition.Keep {
		// A link from the time of `keep` gives no right to write, so the record is looked for anew. An adoption does.
		return r.Linked && (r.Sent != item.Hash{} || r.Matches != nil), nil
	}
	if step.Key != nil || r.Create != nil {
		return false, nil
	}
	if len(r.Matches) == 0 {
		return r.Linked && t.Def.Info.NamesExisting && changedSinceLinked(step, r), nil
	}
	if step.Match == nil {
		return r.Linked, nil
	}
	tracked := r.Matches[len(r.Matches)-1]
	if encoded, _ := item.Encode(step.Match); bytes.Equal(encoded, tracked) {
		return false, nil
	}
	found, err := t.Search(ctx, []item.Object{step.Match})
	switch {
	case err != nil:
		return false, err
	case found[0].Failure != nil:
		step.Item.Failure = t.WrapFailure(found[0].Failure)
		return false, nil
	case found[0].Record == nil:
		return r.Linked, nil
	}
	key, err := coord.DecodeKey(r.Key)
	// A reply may leave out a part of the key that only fills the URL.
	differs := slices.ContainsFunc(t.Traits.Key, func(name string) bool {
		other, shown := item.Text(found[0].Record[name])
		own, _ := item.Text(key[name])
		return shown && other != own
	})
	return differs, err
}

// changedSinceLinked reports whether an item is no longer the one for which the destination named a record.
// Only another create can then show which record is its own.
func changedSinceLinked(step batch.Step, link *tracking.Record) bool {
	if link.Sent == (item.Hash{}) {
		// The link is new, and the item's tracking still has the version that was refused.
		return step.Item.Tracking.Version != step.Item.Entry.Version
	}
	return link.Sent != step.Sent
}
