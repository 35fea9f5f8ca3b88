package index

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A Key is a record's key, or its match values, as tracking has it.
type Key struct {
	Destination string
	Match       bool
	Stored      jsontext.Value
}

func keysOf(t *tracking.Item) (keys []Key) {
	for _, r := range t.Held() {
		if r.Key != nil {
			keys = append(keys, Key{r.Destination, false, r.Key})
		}
		for _, match := range r.Matches {
			keys = append(keys, Key{r.Destination, true, match})
		}
	}
	return keys
}

// appendHash gives the value of a keyRow, by which it shows whether its holder still has the key.
func (k Key) appendHash(dst []byte) []byte {
	h := xxhash.Sum64(k.Stored) + 31*xxhash.Sum64String(k.Destination)
	if k.Match {
		h = ^h
	}
	return binary.LittleEndian.AppendUint64(dst, h)
}

// A Namer calls add with each name under which one of the keys, given by its place, is to be found.
type Namer func(ctx context.Context, keys []Key, add func(i int, name string)) error

// CatchUpKeys makes Holders cover the run to which the index has caught up. The names of
// keys are kept for as long as basis stays the same.
func (x *Index) CatchUpKeys(ctx context.Context, run *kv.Run, basis item.Hash, name Namer) error {
	x.keysReady = true
	if x.meta.KeysBasis != basis {
		x.meta.KeysBasis, x.meta.KeysPosition = basis, kv.Position{}
		batch := x.files.db.NewBatch()
		if err := errors.Join(batch.DeleteRange([]byte{keyRow}, []byte{keyRow + 1}, nil), x.commit(batch)); err != nil {
			return err
		}
	}
	return x.store.Segments(ctx, run, x.meta.KeysPosition, func(after kv.Position, entries []tracking.Entry) error {
		keys, tokens := make([]Key, 0, len(entries)), make([]string, 0, len(entries))
		var skimmer tracking.Skimmer
		for _, entry := range entries {
			t, err := skimmer.Skim(entry)
			if err != nil {
				return err
			}
			for _, key := range keysOf(t) {
				keys, tokens = append(keys, key), append(tokens, t.Token())
			}
		}
		rows := &rowWriter{batch: x.files.db.NewBatch()}
		err := name(ctx, keys, func(i int, name string) {
			rows.change(keyRow, name, tokens[i], keys[i].appendHash(make([]byte, 0, 8)), false, true)
		})
		if err != nil {
			return err
		}
		x.meta.KeysPosition = after
		return x.commit(rows.batch)
	})
}

// KeysReady reports whether CatchUpKeys was called since the index was opened or made anew.
func (x *Index) KeysReady() bool { return x.keysReady }

// Holders gives the tokens of the items that hold a key with this name.
func (x *Index) Holders(name string) (tokens []string, _ error) {
	x.key = rowKey(x.key, keyRow, name)
	if found, err := x.seek(); err != nil || !found || !bytes.HasPrefix(x.cursor.Key(), x.key) {
		return nil, err
	}
	err := x.eachRow(slices.Clone(x.key), func(token, hash []byte) error {
		// A row stays when its key is given up, since its name is not known then.
		t, err := x.skim(string(token))
		if t != nil && slices.ContainsFunc(keysOf(t), func(k Key) bool { return bytes.Equal(k.appendHash(nil), hash) }) {
			tokens = append(tokens, string(token))
		}
		return err
	})
	return tokens, err
}
