package discover

import (
	"slices"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// An index is tracking in compact form: hashes, not identities and keys.
type index struct {
	known compact.Table[known]
	// others holds the content hashes of the skipped items and the duplicates seen so far.
	others compact.Table[bool]
	// rows holds the numbers of the failed rows that this scan has not replaced.
	rows     map[int]bool
	failures map[item.Hash]failure
	keys     map[string]*keyIndex
	// rivals names the other migrations among the holders of keys.
	rivals  map[holder]string
	pending int
	// loaded says that the keys are ready for use.
	loaded bool
}

// known is what the index has on one identity.
type known struct {
	// current is the version that needs no write, if there is one.
	current half
	// content is the hash of the first item with this identity in this scan.
	content                    half
	revision                   kv.Revision
	tracked, unfinished, holds bool
	// present and skipped say how this scan has met the identity.
	present, skipped bool
	// firm says that this scan found it unchanged.
	firm bool
	// complete says that it has a record at every destination.
	complete bool
	// pruned and spared say what became of an orphan whose key an item wanted.
	pruned, spared bool
}

func (k known) orphan() bool { return k.holds && !k.present }

// A half is enough of a hash to compare it with one other.
type half [8]byte

type failure struct {
	identity      item.Identity
	category      item.Category
	seq           uint64
	undo, partial bool
}

func newIndex(m *coord.Migration) *index {
	x := &index{
		rows: map[int]bool{}, failures: map[item.Hash]failure{}, keys: map[string]*keyIndex{}, rivals: map[holder]string{},
	}
	for _, t := range m.Targets {
		x.keys[t.Name] = &keyIndex{target: t}
	}
	return x
}

func (x *index) add(change kv.Change) {
	t := change.Tracking
	if row := change.Row(); row > 0 {
		if delete(x.rows, row); t != nil {
			x.rows[row] = true
		}
		return
	}
	key := item.HashText(change.Token)
	delete(x.failures, key)
	if t == nil {
		if x.known.Get(key).tracked {
			*x.known.At(key) = known{}
		}
		return
	}
	held := t.Held()
	k := known{revision: change.Revision, tracked: true, unfinished: t.State == tracking.Failed || t.State == tracking.Pending, holds: len(held) > 0}
	k.complete = len(held) >= len(x.keys) && !slices.ContainsFunc(held, func(r *tracking.Record) bool { return r.State.MayBeAbsent() })
	switch t.State {
	case tracking.Migrated:
		k.current = half(t.Version[:])
	case tracking.Pending:
		x.pending++
	case tracking.Failed:
		x.failures[key] = failure{t.Identity, t.Error.Category, t.Error.Seq, t.Error.Undo, t.Error.Partial}
	}
	*x.known.At(key) = k
	for _, r := range held {
		if keys := x.keys[r.Destination]; keys != nil {
			keys.add(key, r)
		}
	}
}

func (x *index) any(is func(known) bool) bool {
	for k := range x.known.Values() {
		if is(k) {
			return true
		}
	}
	return false
}

// met reports whether this scan has come by an identity.
func (x *index) met(id item.Identity) bool {
	k := x.known.Get(item.HashText(id.Token()))
	return k.present || k.skipped
}

// see notes an item of the source, and tells an exact repeat from a different item with the same identity.
func (x *index) see(c *candidate) (repeat, duplicate bool) {
	if c.identity == "" {
		return false, false
	}
	k, content := x.known.Get(c.key), half(c.content[:])
	switch {
	case c.rowOnly:
		k.present = true
	case c.skipped || k.content != half{} && k.content != content:
		seen := x.others.At(c.content)
		repeat, duplicate = *seen, !c.skipped
		*seen, k.skipped = true, k.skipped || c.skipped
	default:
		repeat, k.content, k.present = k.content == content, content, true
	}
	if k.tracked || k.present {
		*x.known.At(c.key) = k
	}
	return repeat, duplicate
}
