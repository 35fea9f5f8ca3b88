package discover

import (
	"context"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// chunk is how many keys a destination is asked about at once.
const chunk = 512

// An index is tracking in compact form: hashes, not identities and keys.
type index struct {
	known map[item.Hash]known
	// others holds the content hashes of the skipped items and the duplicates seen so far.
	others map[item.Hash]bool
	// rows holds the numbers of the failed rows that this scan has not replaced.
	rows     map[int]bool
	failures map[item.Hash]failure
	keys     map[string]*keyIndex
	// rivals names the other migrations among the holders of keys.
	rivals  map[item.Hash]string
	pending int
}

// known is what the index has on one identity.
type known struct {
	// current is the version that needs no write, if there is one.
	current item.Hash
	// content is that of the first item with this identity in this scan.
	content                    item.Hash
	tracked, unfinished, holds bool
	// present and skipped say how this scan has met the identity.
	present, skipped bool
	// firm says that this scan found it unchanged.
	firm bool
}

type failure struct {
	identity      item.Identity
	category      item.Category
	seq           uint64
	undo, partial bool
}

func newIndex(m *coord.Migration) *index {
	x := &index{
		known: map[item.Hash]known{}, others: map[item.Hash]bool{}, rows: map[int]bool{},
		failures: map[item.Hash]failure{}, keys: map[string]*keyIndex{}, rivals: map[item.Hash]string{},
	}
	for _, t := range m.Targets {
		x.keys[t.Name] = &keyIndex{Target: t, holders: map[item.Hash]item.Hash{}}
	}
	return x
}

func (x *index) add(ctx context.Context, change kv.Change) error {
	t := change.Tracking
	if row := change.Row(); row > 0 {
		if delete(x.rows, row); t != nil {
			x.rows[row] = true
		}
		return nil
	}
	key := item.HashText(change.Token())
	delete(x.failures, key)
	if delete(x.known, key); t == nil {
		return nil
	}
	held := t.Held()
	k := known{tracked: true, unfinished: t.State == kv.Failed || t.State == kv.Pending, holds: len(held) > 0}
	if t.State == kv.Migrated {
		k.current = t.Version
	} else if t.State == kv.Pending {
		x.pending++
	}
	x.known[key] = k
	if t.State == kv.Failed {
		x.failures[key] = failure{t.Identity, t.Error.Category, t.Error.Seq, t.Error.Undo, t.Error.Partial}
	}
	for _, r := range held {
		if keys := x.keys[r.Destination]; keys != nil {
			if err := keys.add(ctx, key, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// met reports whether this scan has come by an identity.
func (x *index) met(id item.Identity) bool {
	k := x.known[item.HashText(id.Token())]
	return k.present || k.skipped
}

// see notes an item of the source, and tells an exact repeat from a different item with the same identity.
func (x *index) see(c *candidate) (repeat, duplicate bool) {
	if c.identity == "" {
		return false, false
	}
	k := x.known[c.key]
	switch {
	case c.rowOnly:
		k.present = true
	case c.skipped || k.content != item.Hash{} && k.content != c.content:
		repeat, duplicate = x.others[c.content], !c.skipped
		x.others[c.content], k.skipped = true, k.skipped || c.skipped
	default:
		repeat, k.content, k.present = k.content == c.content, c.content, true
	}
	if k.tracked || k.present {
		x.known[c.key] = k
	}
	return repeat, duplicate
}

// A keyIndex knows which item holds each key of one destination.
type keyIndex struct {
	*coord.Target
	holders map[item.Hash]item.Hash
	// waiting holds the tracked keys, and then the match values, that are not yet in canonical form.
	waiting [2]claims
}

// claims are keys together with the items that hold or want them.
type claims struct {
	keys  []item.Object
	items []item.Hash
}

// slot keeps a key apart from match values that read the same.
func slot(kind int, name string) item.Hash {
	h := item.HashText(name)
	h[0] ^= byte(kind)
	return h
}

func (k *keyIndex) add(ctx context.Context, holder item.Hash, r *kv.Record) error {
	for i, stored := range append(r.Matches, r.Key) {
		if stored == nil {
			continue
		}
		key, err := coord.ObjectOf(stored)
		if err != nil {
			return err
		}
		waiting := &k.waiting[min(len(r.Matches)-i, 1)]
		waiting.keys, waiting.items = append(waiting.keys, key), append(waiting.items, holder)
	}
	if len(k.waiting[0].keys)+len(k.waiting[1].keys) >= chunk {
		return k.flush(ctx)
	}
	return nil
}

func (k *keyIndex) flush(ctx context.Context) error {
	for kind, waiting := range k.waiting {
		names, err := k.Canonical(ctx, waiting.keys)
		if err != nil {
			return err
		}
		for i, name := range names {
			// Its own items come first, and keep what they hold.
			if _, held := k.holders[slot(kind, name.Text)]; name.Failure == nil && !held {
				k.holders[slot(kind, name.Text)] = waiting.items[i]
			}
		}
	}
	k.waiting = [2]claims{}
	return nil
}
