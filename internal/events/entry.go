package events

import (
	"strings"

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
	// Revision is where the run found that tracking, for the leader's own use.
	Revision kv.Revision `json:"-"`
	// Tracking, where an undo has it, is the item's as the run found it.
	Tracking jsontext.Value `json:"tracking,omitzero"`
	// Error is a failure that the discoverer found. Partial says that Payload lacks a join.
	Error   *item.Failure `json:"error,omitzero"`
	Partial bool          `json:"partial,omitzero"`
	// Drop clears a failure that no longer stands for anything.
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

// Size bounds the entry's bytes in a batch from above, for all but odd error messages and identities.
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

// sameTypes stands in a batch's message for the types of the entry before, which are nearly always the same.
const sameTypes = "="

func (batch *Batch) expandTypes() {
	for i := 1; i < len(batch.Entries); i++ {
		if batch.Entries[i].Types == sameTypes {
			batch.Entries[i].Types = batch.Entries[i-1].Types
		}
	}
}

// Build implements broker.Builder.
func (batch *Batch) Build(b *item.Builder) {
	b.Write(format.Opening + `,"items":[`)
	for i := range batch.Entries {
		e := &batch.Entries[i]
		b.Next()
		b.Write("{")
		b.Raw("identity", []byte(e.Identity))
		item.Member(b, "row", e.Row != 0, e.Row)
		b.Hash("version", e.Version)
		b.Raw("payload", e.Payload)
		if i > 0 && e.Types != "" && e.Types == batch.Entries[i-1].Types {
			b.Text("types", sameTypes)
		} else {
			b.Text("types", string(e.Types))
		}
		item.Member(b, "refs", len(e.Refs) > 0, e.Refs)
		b.Flag("known", e.Known)
		b.Raw("tracking", e.Tracking)
		item.Member(b, "error", e.Error != nil, e.Error)
		b.Flag("partial", e.Partial)
		b.Flag("drop", e.Drop)
		b.Flag("prune", e.Prune)
		b.Flag("draft", e.Draft)
		b.Flag("unlink", e.Unlink)
		b.Flag("vacate", e.Vacate)
		b.Flag("reinstate", e.Reinstate)
		b.Flag("recheck", e.Recheck)
		b.Flag("again", e.Again)
		b.Write("}")
	}
	b.Write("]}")
}

// Parse implements broker.Parser.
func (batch *Batch) Parse(text string) bool {
	list, ok := strings.CutPrefix(text, format.Opening+`,"items":`)
	entries := make([]Entry, 0, min(len(list)/50, MaxBatch))
	ok = ok && item.Members(strings.TrimSuffix(list, "}"), func(_, value string) bool {
		entries = append(entries, Entry{})
		e := &entries[len(entries)-1]
		return item.Members(value, e.parse) || item.Into(value, e)
	})
	if ok {
		batch.V, batch.Entries = format.Current, entries
	}
	return ok
}

func (e *Entry) parse(name, value string) bool {
	switch name {
	case "identity":
		return e.Identity.Parse(value)
	case "version":
		return e.Version.Parse(value)
	case "payload":
		e.Payload = []byte(value)
		return true
	case "types":
		text, ok := item.Unquote(value)
		e.Types = item.Types(text)
		return ok
	case "tracking":
		e.Tracking = []byte(value)
		return true
	case "known":
		e.Known = true
		return value == "true"
	}
	return false
}
