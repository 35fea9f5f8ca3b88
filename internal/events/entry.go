package events

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

// An Entry is one item of a batch, or one failed row.
type Entry struct {
	Identity item.Identity  `json:"identity,omitzero"`
	Row      int            `json:"row,omitzero"`
	Version  item.Hash      `json:"version,omitzero"`
	Payload  jsontext.Value `json:"payload,omitzero"`
	Types    item.Types     `json:"types,omitzero"`
	// Refs holds the key for each call of ref that finds one, under RefName, and any keys that its item had before, under FormerName.
	Refs map[string]jsontext.Value `json:"refs,omitempty"`
	// Known says that the item may have tracking.
	Known bool `json:"known,omitzero"`
	// Tracking is the entry of an item that is Known. The leader adds it, unless the caller has it as it is now.
	Tracking []byte `json:"-"`
	// Line, unless 0, is shared by the entries of a batch that are written one after another.
	Line int `json:"line,omitzero"`
	// Joins names the destinations at which the item may link to a record and may not create it, since others share it.
	Joins []string `json:"joins,omitempty"`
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
	// GiveWay, like those, has an orphan give up unique values before its prune. Payload has the new values by destination.
	GiveWay bool `json:"give_way,omitzero"`
	// Vacate only gives up the keys that the item moves from, so that others can take them. A later
	// entry follows, so it is not counted. Reinstate, beside an Error, takes those keys back.
	// In a rollback, it makes a blocked item migrated again, with Version.
	Vacate    bool `json:"vacate,omitzero"`
	Reinstate bool `json:"reinstate,omitzero"`
	// Recheck says that the item is unchanged, and only the bytes that its records name may have changed.
	Recheck bool `json:"recheck,omitzero"`
	// Shared says that other items link to a record of the item, so that new bytes may not replace it.
	Shared bool `json:"shared,omitzero"`
	// Store only stores Tracking, which the leader has changed. It is not counted.
	Store bool `json:"store,omitzero"`
	// Again says that the item was blocked earlier in this run.
	Again bool `json:"again,omitzero"`
}

// RefName names a call of ref.
func RefName(target string, id item.Identity) string { return target + " " + string(id) }

// formerPrefix begins no RefName.
const formerPrefix = "<"

// FormerName names the keys that the item of a call of ref has given up.
func FormerName(target string, id item.Identity) string { return formerPrefix + RefName(target, id) }

// FormerKeys lists the keys of the records that jetferry has deleted, of the items that the entry refers to.
func (e *Entry) FormerKeys() (keys []any) {
	for name, stored := range e.Refs {
		if strings.HasPrefix(name, formerPrefix) {
			decoded, _ := item.Decode(stored) // What is damaged lists no key.
			list, _ := decoded.([]any)
			keys = append(keys, list...)
		}
	}
	return keys
}

// Ref answers a call of ref as the discoverer did.
func (e *Entry) Ref(target string, id item.Identity) (key any, found bool) {
	stored, found := e.Refs[RefName(target, id)]
	if !found {
		return nil, false
	}
	key, err := item.Decode(stored)
	return key, err == nil
}

// Size is an upper bound on the entry's bytes in a batch.
func (e *Entry) Size() int {
	size := len(e.Identity) + len(e.Payload) + len(e.Types) + len(e.Tracking) + 60
	if e.Error != nil {
		size += len(e.Error.Category) + len(e.Error.Message) + 10
	}
	for name, key := range e.Refs {
		size += len(name) + len(key) + 10
	}
	for _, name := range e.Joins {
		size += len(name) + 2
	}
	return size
}
