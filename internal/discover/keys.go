package discover

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A holder stands for the item, or the other migration, that holds a key.
type holder [8]byte

// The kinds of name that a record has.
const (
	byKey = iota
	byMatch
)

func kindOf(match bool) int {
	if match {
		return byMatch
	}
	return byKey
}

// A hold is who has a key. Unless it is claimed in this run, the holder may yet give it up.
type hold struct {
	by      holder
	claimed bool
}

// A keyIndex knows which item holds each key of one destination.
type keyIndex struct {
	target  *coord.Target
	holders compact.Table[hold]
	// folded gives a holder of each key in folded form, where the server may fold keys.
	folded compact.Table[holder]
	// tracked says that the migration has records here.
	tracked bool
	// stored holds, for each kind, chunks of holders and keys as tracking has them. They are put
	// in canonical form only when an item needs a write, so an unchanged run never pays for that.
	stored [2][][]byte
}

// slot keeps a key apart from match values that read the same.
func slot(kind int, name string) item.Hash {
	h := item.HashText(name)
	h[0] ^= byte(kind)
	return h
}

func (k *keyIndex) add(by item.Hash, r *tracking.Record) {
	k.tracked = true
	k.store(byKey, by, r.Key)
	for _, match := range r.Matches {
		k.store(byMatch, by, match)
	}
}

func (k *keyIndex) store(kind int, by item.Hash, key []byte) {
	const chunkBytes = 16 << 10
	if key == nil {
		return
	}
	chunks := k.stored[kind]
	if len(chunks) == 0 || len(chunks[len(chunks)-1]) > chunkBytes-256 {
		chunks = append(chunks, make([]byte, 0, chunkBytes))
	}
	last := &chunks[len(chunks)-1]
	*last = append(binary.AppendUvarint(append(*last, by[:len(holder{})]...), uint64(len(key))), key...)
	k.stored[kind] = chunks
}

// foldedSlot is zero where the destination itself says which keys are the same.
func (k *keyIndex) foldedSlot(kind int, key item.Object) item.Hash {
	if k.target.Traits.Literal {
		return item.Hash{}
	}
	return slot(kind, coord.NormalizeKey(key))
}

// several stands for more than one holder.
var several = holder{1}

func (k *keyIndex) addFolded(slot item.Hash, by holder) {
	if slot == (item.Hash{}) {
		return
	}
	held := k.folded.At(slot)
	if *held != (holder{}) && *held != by {
		by = several
	}
	*held = by
}

// load fills holders. The first to hold a key keeps it. Match values that several items track are left to the contest.
func (k *keyIndex) load(ctx context.Context, rivals map[holder]string) error {
	for kind, chunks := range k.stored {
		for i, chunk := range chunks {
			var keys []item.Object
			var holders []holder
			for len(chunk) > 0 {
				by, rest := holder(chunk), chunk[len(holder{}):]
				size, n := binary.Uvarint(rest)
				key, err := coord.DecodeKey(rest[n : n+int(size)])
				if err != nil {
					return err
				}
				keys, holders, chunk = append(keys, key), append(holders, by), rest[n+int(size):]
			}
			names, err := k.target.Canonical(ctx, keys)
			if err != nil {
				return err
			}
			for j, name := range names {
				if name.Failure == nil {
					held := k.holders.At(slot(kind, name.Text))
					held.by = cmp.Or(held.by, holders[j])
					if kind == byMatch && held.by != holders[j] && rivals[holders[j]] == "" {
						held.by = several
					}
					k.addFolded(k.foldedSlot(kind, keys[j]), holders[j])
				}
			}
			chunks[i] = nil
		}
	}
	return nil
}
