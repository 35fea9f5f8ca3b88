// Package index keeps a local copy of one migration's tracking in which single items and keys can be looked up,
// so that a small run reads little. It is a cache: if it is lost, out of date or from another bucket, it is
// made again from the segments.
//
// Start with [Index.CatchUp] in fold.go. keys.go finds the holders of keys.
package index

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// The kinds of row, each of which is the first byte of its key.
const (
	// entryRow holds an item's entry, under its token.
	entryRow = 'e'
	// An unfinishedRow names a failed or pending item, and a sampleRow one item in sampleEvery, in the order of a hash.
	unfinishedRow = 'u'
	sampleRow     = 's'
	// An assignedRow names a key that a destination has assigned, and a keyRow any key in canonical form. The holder's token follows.
	assignedRow = 'a'
	keyRow      = 'k'
	metaRow     = 'm'
)

const sampleEvery = 256

// rowKey puts the length first, which keeps numbers in order and lets another part follow.
func rowKey(dst []byte, kind byte, name string) []byte {
	return append(binary.AppendUvarint(append(dst[:0], kind), uint64(len(name))), name...)
}

// meta says what the rows cover. It is written in the same commit as they are.
type meta struct {
	V        format.Version `json:"v"`
	Position kv.Position    `json:"position"`
	Summary  Summary        `json:"summary"`
	// Assigning names the destinations that have assignedRows, and Unchecked says that two of those may be of one key.
	Assigning []string `json:"assigning"`
	Unchecked bool     `json:"unchecked"`
	// The keyRows cover the segments up to KeysPosition, under KeysBasis.
	KeysPosition kv.Position `json:"keys_position"`
	KeysBasis    item.Hash   `json:"keys_basis"`
}

// An Index is open in one process at a time. It is not safe for concurrent use.
type Index struct {
	store kv.Reader
	place Place
	files *files
	meta  meta
	// keysReady says that CatchUpKeys has done its work since the index was opened or wiped.
	keysReady bool
	// cursor serves all lookups between two commits, since it is fastest if they come in order.
	cursor  *pebble.Iterator
	key     []byte
	skimmer tracking.Skimmer
	// recent is nil unless the index stays open between runs.
	recent *recentEntries
	// unchecked lists the assigned keys that are new since all were known to have one holder. It is nil if that is not known.
	unchecked []string
}

// Get gives an item's entry, which must not be changed, or nil if it has no tracking.
func (x *Index) Get(token string) (tracking.Entry, error) {
	if entry := x.recent.get(token); entry != nil {
		return entry, nil
	}
	entry, err := x.peek(token)
	entry = slices.Clone(entry)
	x.recent.put(token, entry)
	return entry, err
}

// peek is Get for an entry that is valid only until the next call.
func (x *Index) peek(token string) (tracking.Entry, error) {
	if entry := x.recent.get(token); entry != nil {
		return entry, nil
	}
	x.key = rowKey(x.key, entryRow, token)
	if found, err := x.seek(); !found || !bytes.Equal(x.cursor.Key(), x.key) {
		return nil, err
	}
	entry, err := x.cursor.ValueAndErr()
	return entry, x.files.fail(err)
}

// seek moves the cursor to the first row from x.key on, and reports whether there is one.
func (x *Index) seek() (found bool, err error) {
	if x.cursor == nil {
		x.cursor, err = x.files.db.NewIter(nil)
		if err != nil {
			return false, x.files.fail(err)
		}
	}
	found = x.cursor.SeekGE(x.key)
	return found, x.files.fail(x.cursor.Error())
}

// errEnough ends eachRow early.
var errEnough = errors.New("enough rows")

// eachRow passes on the rest of each key that has a prefix, with its value. Both are valid only during the call.
func (x *Index) eachRow(prefix []byte, each func(rest, value []byte) error) error {
	rows, err := x.files.db.NewIter(nil)
	if err != nil {
		return x.files.fail(err)
	}
	for rows.SeekGE(prefix); err == nil && rows.Valid() && bytes.HasPrefix(rows.Key(), prefix); rows.Next() {
		err = each(rows.Key()[len(prefix):], rows.Value())
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return cmp.Or(err, x.files.fail(rows.Close()))
}

// cutName splits the rest of a key after its kind.
func cutName(rest []byte) (name, after []byte) {
	size, n := binary.Uvarint(rest)
	return rest[n:][:size], rest[n:][size:]
}

// eachItem passes on the items that the rows of a kind name: all, or up to a limit.
func (x *Index) eachItem(kind byte, limit int, each func(kv.Change) error) error {
	return x.eachRow([]byte{kind}, func(rest, _ []byte) error {
		if limit == 0 {
			return errEnough
		}
		limit--
		name, token := cutName(rest)
		if kind == entryRow {
			token = name
		}
		entry, err := x.Get(string(token))
		if err != nil {
			return err
		}
		t, err := entry.Skim()
		if err != nil {
			return x.files.fail(err)
		}
		return each(kv.Change{Token: string(token), Tracking: t, Entry: entry})
	})
}

// Unfinished passes on the failed and pending items and rows, skimmed.
func (x *Index) Unfinished(each func(kv.Change) error) error {
	return x.eachItem(unfinishedRow, math.MaxInt, each)
}

// Sample passes on the first few items by identity, and then some from all over, skimmed. One may come twice.
func (x *Index) Sample(each func(kv.Change) error) error {
	const first, others = 16, 64
	if err := x.eachItem(entryRow, first, each); err != nil {
		return err
	}
	return x.eachItem(sampleRow, others, each)
}

// Position is how far the index has come.
func (x *Index) Position() kv.Position { return x.meta.Position }

// commit stores a batch of rows together with meta.
func (x *Index) commit(batch *pebble.Batch) error {
	x.closeCursor()
	data, err := json.Marshal(&x.meta)
	if err != nil {
		return err
	}
	return x.files.fail(errors.Join(batch.Set([]byte{metaRow}, data, nil), x.files.commit(batch)))
}

func (x *Index) closeCursor() {
	if x.cursor != nil {
		// A lookup has reported its error.
		_ = x.cursor.Close()
		x.cursor = nil
	}
}
