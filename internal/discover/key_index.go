package discover

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/index"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A holder is the start of the id of the item that holds a key, or of a hash of the other migration that does.
type holder [8]byte

var (
	nobody  = holder{}
	several = holder{1}
)

func holderOf(id item.Hash) holder { return holder(id[:]) }

// and gives the holder of what both hold.
func (h holder) and(other holder) holder {
	if h != nobody && other != nobody && h != other {
		return several
	}
	return cmp.Or(h, other)
}

// A record is found by its key, or by the values of its `match` fields.
const (
	byKey = iota
	byMatch
	keyKinds
)

func kindOf(match bool) int {
	if match {
		return byMatch
	}
	return byKey
}

// A keyIndex knows who has each key of one destination, apart from what the local index knows of this migration's tracking.
type keyIndex struct {
	target *coord.Target
	// reserved has the keys that items were given in this run, and foreign those that other migrations hold.
	reserved, foreign compact.Table[holder]
	// normalized has both in normalized form, where the server may take different spellings for one.
	normalized compact.Table[holder]
	// census is set for the first destination. Most keys there read as their item's identity, and then take a flag in place of a place in reserved.
	census *census
}

// name gives the text by which a key is known, which differs from that of match values that read the same.
func (k *keyIndex) name(kind int, canonical string) string {
	return k.target.Name + [keyKinds]string{" k", " m"}[kind] + canonical
}

// normalizedName is empty where the destination itself says which keys are the same.
func (k *keyIndex) normalizedName(kind int, key item.Object) string {
	if k.target.Traits.Literal {
		return ""
	}
	return k.target.Name + [keyKinds]string{" K", " M"}[kind] + coord.NormalizeKey(key)
}

func (k *keyIndex) addNormalized(name string, by holder) {
	if name != "" {
		current := k.normalized.At(item.HashText(name))
		*current = current.and(by)
	}
}

// eachName passes on the names of those keys that are at this destination, and that a record can have.
func (k *keyIndex) eachName(ctx context.Context, keys []index.Key, each func(i int, name, normalized string)) error {
	for kind := range keyKinds {
		var places []int
		var values []item.Object
		for i, key := range keys {
			if key.Destination != k.target.Name || kindOf(key.Match) != kind {
				continue
			}
			decoded, err := coord.DecodeKey(key.Stored)
			if err != nil {
				return err
			}
			places, values = append(places, i), append(values, decoded)
		}
		for start := 0; start < len(values); start += coord.KeysPerCall {
			names, err := k.target.Canonical(ctx, values[start:min(start+coord.KeysPerCall, len(values))])
			if err != nil {
				return err
			}
			for i, name := range names {
				if name.Failure == nil {
					each(places[start+i], k.name(kind, name.Text), k.normalizedName(kind, values[start+i]))
				}
			}
		}
	}
	return nil
}

// keyHolders knows who has each key at the migration's destinations.
type keyHolders struct {
	leader *coord.Leader
	// at has an index for each destination, by name.
	at map[string]*keyIndex
	// otherOwners names the other migrations among the holders. It is nil until loadForeign.
	otherOwners map[holder]string
}

func newKeyHolders(l *coord.Leader, c *census) *keyHolders {
	h := &keyHolders{leader: l, at: map[string]*keyIndex{}}
	for _, t := range l.Migration.Targets {
		h.at[t.Name] = &keyIndex{target: t}
	}
	h.at[l.Migration.Targets[0].Name].census = c
	return h
}

// loadForeign reads, once, the keys that other migrations hold at the same destinations. The first to hold a key keeps it.
func (h *keyHolders) loadForeign(ctx context.Context) error {
	if h.otherOwners != nil {
		return nil
	}
	h.otherOwners = map[holder]string{}
	m := h.leader.Migration
	for _, def := range m.OtherOwners() {
		by := holderOf(item.HashText("migration " + def.Name))
		h.otherOwners[by] = def.Name
		var keys []index.Key
		err := m.EachHeldKey(ctx, def, func(_ kv.Change, held []coord.HeldKey) (err error) {
			for _, key := range held {
				keys = append(keys, index.Key{Destination: key.Target.Name, Match: key.Match, Stored: key.Stored})
			}
			if len(keys) >= coord.KeysPerCall {
				err, keys = h.addForeign(ctx, by, keys), nil
			}
			return err
		})
		if err := cmp.Or(err, h.addForeign(ctx, by, keys)); err != nil {
			return err
		}
	}
	return nil
}

func (h *keyHolders) addForeign(ctx context.Context, by holder, keys []index.Key) error {
	for _, k := range h.at {
		err := k.eachName(ctx, keys, func(_ int, name, normalized string) {
			first := k.foreign.At(item.HashText(name))
			*first = cmp.Or(*first, by)
			k.addNormalized(normalized, by)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// nameKeys is an index.Namer.
func (h *keyHolders) nameKeys(ctx context.Context, keys []index.Key, add func(i int, name string)) error {
	for _, k := range h.at {
		err := k.eachName(ctx, keys, func(i int, name, normalized string) {
			add(i, name)
			if normalized != "" {
				add(i, normalized)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// tracked gives the item that tracking has under a key's name.
func (h *keyHolders) tracked(ctx context.Context, k *keyIndex, name string) (by holder, _ error) {
	if name == "" || !h.leader.HadRecords(k.target) {
		return nobody, nil
	}
	tokens, err := h.leader.Holders(ctx, name, h.nameKeys)
	for _, token := range tokens {
		by = by.and(holderOf(item.HashText(token)))
	}
	return by, err
}

// lookUp notes in each want who held its key, and keys like it, in tracking.
func (h *keyHolders) lookUp(ctx context.Context, c *candidate) error {
	own, err := heldKeys(c.entry.Tracking)
	for i := 0; err == nil && i < len(c.wants); i++ {
		w := &c.wants[i]
		// So a run that only updates never has the keys put in canonical form.
		if w.isAmong(own) {
			w.tracked = holderOf(c.id)
			continue
		}
		w.tracked, err = h.tracked(ctx, w.keys, w.name)
		if err == nil {
			w.similar, err = h.tracked(ctx, w.keys, w.normalizedName)
		}
	}
	return err
}

func heldKeys(entry tracking.Entry) ([]*tracking.Record, error) {
	if entry == nil {
		return nil, nil
	}
	t, err := entry.Skim()
	if err != nil {
		return nil, err
	}
	return t.Held(), nil
}

// isAmong reports whether a record has the wanted key, spelt the same. Several may have the same match values, so those do not count.
func (w *want) isAmong(records []*tracking.Record) bool {
	if len(records) == 0 || w.key.Match {
		return false
	}
	key, err := item.Encode(w.key.Values)
	return err == nil && slices.ContainsFunc(records, func(r *tracking.Record) bool {
		return !r.Linked && r.Destination == w.key.Target.Name && bytes.Equal(r.Key, key)
	})
}

// holder gives who has a wanted key. Unless it was reserved in this run, the holder may yet give it up.
func (w *want) holder() (by holder, reserved bool) {
	if w.namesake != (item.Hash{}) && w.keys.census.known.Get(w.namesake).is(ownsKey) {
		return holderOf(w.namesake), true
	}
	if by := w.keys.reserved.Get(w.slot); by != nobody {
		return by, true
	}
	return cmp.Or(w.tracked, w.keys.foreign.Get(w.slot)), false
}

// findObstacle gives the reason why an item cannot have its keys, or else a key that only a later pass can decide.
func (h *keyHolders) findObstacle(id item.Hash, wants []want) (failure *item.Failure, contended *want) {
	self := holderOf(id)
	for i := range wants {
		w := &wants[i]
		by, reserved := w.holder()
		switch {
		case by == self:
		case h.otherOwners[by] != "":
			return w.key.HeldByMigration(h.otherOwners[by]), nil
		case reserved:
			return w.collision(""), nil
		case by != nobody, w.hasSimilar(self):
			contended = w
		}
	}
	return nil, contended
}

// hasSimilar reports whether another item has a key that the server may take for the wanted one.
func (w *want) hasSimilar(self holder) bool {
	if w.normalizedName == "" || w.key.Unused {
		return false
	}
	similar := w.similar.and(w.keys.normalized.Get(item.HashText(w.normalizedName)))
	return similar != nobody && similar != self
}

func holdsAll(id item.Hash, wants []want) bool {
	return !slices.ContainsFunc(wants, func(w want) bool {
		by, _ := w.holder()
		return by != holderOf(id)
	})
}

// reserve gives an item its keys for the rest of the run.
func reserve(id item.Hash, wants []want) {
	for _, w := range wants {
		if w.namesake == id {
			w.keys.census.known.At(id).flags |= ownsKey
		} else {
			*w.keys.reserved.At(w.slot) = holderOf(id)
		}
		w.keys.addNormalized(w.normalizedName, holderOf(id))
	}
}
