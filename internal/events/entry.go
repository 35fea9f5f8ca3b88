package events

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// An Entry is one item of a batch, or one failed row.
type Entry struct {
	Identity item.Identity  `json:"identity,omitzero"`
	Row      int            `json:"row,omitzero"`
	Version  item.Hash      `json:"version,omitzero"`
	Payload  jsontext.Value `json:"payload,omitzero"`
	Types    item.Types     `json:"types,omitzero"`
	// Refs holds the key for each call of ref that finds one, under RefName.
	Refs map[string]jsontext.Value `json:"refs,omitempty"`
	// Known says that the item may have tracking.
	Known bool `json:"known,omitzero"`
	// Revision is where the run found that tracking. Only the leader uses it.
	Revision kv.Revision `json:"-"`
	// Tracking spares the replica a read. An undo may have it, as the Data of a kv.Change.
	Tracking jsontext.Value `json:"tracking,omitzero"`
	// Error is a failure that the discoverer found. Partial says that Payload lacks a join.
	Error   *item.Failure `json:"error,omitzero"`
	Partial bool          `json:"partial,omitzero"`

	// With none of the flags below, an entry asks for its item to be written, or in a rollback undone.

	// Drop clears a failure whose item or row is gone.
	Drop bool `json:"drop,omitzero"`
	// Prune undoes an orphan.
	Prune bool `json:"prune,omitzero"`
	// Draft writes an item with some references null, and Unlink sets them to null. Either only
	// prepares for a later entry of the item, so it is not counted and its failure is not recorded.
	Draft  bool `json:"draft,omitzero"`
	Unlink bool `json:"unlink,omitzero"`
	// Vacate only gives up the keys that the item moves from, so that others can take them. A later
	// entry follows, so it is not counted. Reinstate, beside an Error, takes those keys back.
	Vacate    bool `json:"vacate,omitzero"`
	Reinstate bool `json:"reinstate,omitzero"`
	// Recheck says that the item is unchanged, and only the bytes that its records name may have changed.
	Recheck bool `json:"recheck,omitzero"`
	// Again says that the item was blocked earlier in this run.
	Again bool `json:"again,omitzero"`
}

// RefName names a call of ref.
func RefName(target string, id item.Identity) string { return target + " " + string(id) }

// Ref answers a call of ref as the discoverer did.
func (e *Entry) Ref(target string, id item.Identity) (key any, found bool) {
	stored, found := e.Refs[RefName(target, id)]
	if !found {
		return nil, false
	}
	key, err := item.Decode(stored)
	return key, err == nil
}

// Size is an upper bound on the entry's bytes in a batch, unless its error or identity needs much escaping.
func (e *Entry) Size() int {
	size := len(e.Identity) + len(e.Payload) + 2*len(e.Types) + len(e.Tracking) + 160
	if e.Error != nil {
		size += 2*len(e.Error.Message) + 50
	}
	for name, key := range e.Refs {
		size += len(name) + len(key) + 10
	}
	return size
}

// A storedBatch is a batch as its message holds it.
type storedBatch struct {
	V       format.Version `json:"v"`
	Entries []Entry        `json:"items"`
}

// sameTypes stands in a storedBatch for the types of the entry before, which are nearly always the same.
const sameTypes item.Types = "="

func encodeBatch(entries []Entry) ([]byte, error) {
	stored := storedBatch{Entries: slices.Clone(entries)}
	for i := 1; i < len(entries); i++ {
		if entries[i].Types != "" && entries[i].Types == entries[i-1].Types {
			stored.Entries[i].Types = sameTypes
		}
	}
	// Payloads were checked when they were read, and need not be spelt anew.
	return json.Marshal(&stored, jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))
}

// expandTypes gives each entry its own types again.
func (b *storedBatch) expandTypes() {
	for i := 1; i < len(b.Entries); i++ {
		if b.Entries[i].Types == sameTypes {
			b.Entries[i].Types = b.Entries[i-1].Types
		}
	}
}
