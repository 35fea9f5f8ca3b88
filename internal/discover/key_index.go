package discover

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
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

// A record is found by its key, or by the values of its `match` fields.
const (
	byKey = iota
	byMatch
	keyKinds
)

// A keyState says who has a key. Unless it was reserved in this run, the holder may yet give it up.
type keyState struct {
	holder   holder
	reserved bool
}

// A keyIndex knows which item holds each key of one destination.
type keyIndex struct {
	target *coord.Target
	states compact.Table[keyState]
	// normalized gives the holder of each key in normalized form, where the server may take different spellings for one.
	normalized compact.Table[holder]
	// tracked says that the migration had records here when the run began.
	tracked bool
	// unloaded holds, for each kind, chunks of holder, length and key as tracking has it. The keys are put in
	// canonical form only once an item needs a write, so an unchanged run never pays for that.
	unloaded [keyKinds][][]byte
}

// slot hashes a key, and keeps it apart from match values that read the same.
func slot(kind int, text string) item.Hash {
	h := item.HashText(text)
	h[0] ^= byte(kind)
	return h
}

// normalizedSlot is zero where the destination itself says which keys are the same.
func (k *keyIndex) normalizedSlot(kind int, key item.Object) item.Hash {
	if k.target.Traits.Literal {
		return item.Hash{}
	}
	return slot(kind, coord.NormalizeKey(key))
}

func (k *keyIndex) addRecord(by holder, r *tracking.Record) {
	k.tracked = true
	k.addKey(byKey, by, r.Key)
	for _, match := range r.Matches {
		k.addKey(byMatch, by, match)
	}
}

func (k *keyIndex) addKey(kind int, by holder, key []byte) {
	const chunkBytes = 16 << 10
	if key == nil {
		return
	}
	chunks := k.unloaded[kind]
	if len(chunks) == 0 || len(chunks[len(chunks)-1]) > chunkBytes-256 {
		chunks = append(chunks, make([]byte, 0, chunkBytes))
	}
	last := &chunks[len(chunks)-1]
	*last = append(*last, by[:]...)
	*last = binary.AppendUvarint(*last, uint64(len(key)))
	*last = append(*last, key...)
	k.unloaded[kind] = chunks
}

func decodeChunk(chunk []byte) (holders []holder, keys []item.Object, _ error) {
	for len(chunk) > 0 {
		by, rest := holder(chunk), chunk[len(nobody):]
		size, n := binary.Uvarint(rest)
		end := n + int(size)
		key, err := coord.DecodeKey(rest[n:end])
		if err != nil {
			return nil, nil, err
		}
		holders, keys = append(holders, by), append(keys, key)
		chunk = rest[end:]
	}
	return holders, keys, nil
}

func (k *keyIndex) addNormalized(slot item.Hash, by holder) {
	if slot == (item.Hash{}) {
		return
	}
	current := k.normalized.At(slot)
	if *current != nobody && *current != by {
		by = several
	}
	*current = by
}

// load fills states. The first to hold a key keeps it. Whoever wants match values that several items track becomes a contender.
func (k *keyIndex) load(ctx context.Context, otherOwners map[holder]string) error {
	for kind, chunks := range k.unloaded {
		for i, chunk := range chunks {
			holders, keys, err := decodeChunk(chunk)
			if err != nil {
				return err
			}
			names, err := k.target.Canonical(ctx, keys)
			if err != nil {
				return err
			}
			for j, name := range names {
				if name.Failure != nil {
					continue
				}
				state := k.states.At(slot(kind, name.Text))
				state.holder = cmp.Or(state.holder, holders[j])
				if kind == byMatch && state.holder != holders[j] && otherOwners[holders[j]] == "" {
					state.holder = several
				}
				k.addNormalized(k.normalizedSlot(kind, keys[j]), holders[j])
			}
			chunks[i] = nil
		}
	}
	return nil
}

// loadKeys makes the key indexes ready, once. They also get the keys that other migrations hold at the same destinations.
func (x *index) loadKeys(ctx context.Context, m *coord.Migration) error {
	if x.otherOwners != nil {
		return nil
	}
	x.otherOwners = map[holder]string{}
	for _, def := range m.OtherOwners() {
		by := holderOf(item.HashText("migration " + def.Name))
		x.otherOwners[by] = def.Name
		err := m.EachHeldKey(ctx, def, func(_ kv.Change, held []coord.HeldKey) error {
			for _, h := range held {
				kind := byKey
				if h.Match {
					kind = byMatch
				}
				x.keys[h.Target.Name].addKey(kind, by, h.Stored)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, keys := range x.keys {
		if err := keys.load(ctx, x.otherOwners); err != nil {
			return err
		}
	}
	return nil
}

// findObstacle gives the reason why an item cannot have its keys, or else a key that only a later pass can decide.
func (x *index) findObstacle(id item.Hash, wants []want) (failure *item.Failure, contended *want) {
	self := holderOf(id)
	for i := range wants {
		w := &wants[i]
		state, similar := w.keys.states.Get(w.slot), w.keys.normalized.Get(w.normalizedSlot)
		switch {
		case state.holder == self:
		case x.otherOwners[state.holder] != "":
			return w.key.HeldByMigration(x.otherOwners[state.holder]), nil
		case state.reserved:
			return w.collision(""), nil
		case state.holder != nobody, similar != nobody && similar != self && !w.key.Unused:
			contended = w
		}
	}
	return nil, contended
}

func holdsAll(id item.Hash, wants []want) bool {
	return !slices.ContainsFunc(wants, func(w want) bool { return w.keys.states.Get(w.slot).holder != holderOf(id) })
}

// reserve gives an item its keys for the rest of the run.
func reserve(id item.Hash, wants []want) {
	for _, w := range wants {
		*w.keys.states.At(w.slot) = keyState{holderOf(id), true}
		w.keys.addNormalized(w.normalizedSlot, holderOf(id))
	}
}
