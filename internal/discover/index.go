package discover

import (
	"slices"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// An index is tracking as the run found it, and what the scan has seen since. It holds hashes
// in place of identities and keys, so that millions of items fit in memory.
type index struct {
	// known has an entry for each id.
	known compact.Table[known]
	// extraContents holds the content hashes of the skipped items and the duplicates seen so far.
	extraContents compact.Table[bool]
	// failedRows holds the numbers of the failed rows that this scan has not replaced.
	failedRows map[int]bool
	failures   map[item.Hash]failure
	pending    int
	// keys has an index for each destination, by name.
	keys map[string]*keyIndex
	// otherOwners names the other migrations among the holders of keys. It is nil until loadKeys.
	otherOwners map[holder]string
}

// known is what the index has on one identity.
type known struct {
	// current is the version that needs no write, if there is one.
	current shortHash
	// content is the hash of the first item with this identity in this scan.
	content  shortHash
	revision kv.Revision
	// tracked says that it has tracking, and unfinished that it is failed or pending there.
	tracked, unfinished bool
	// hasRecords says that it holds some record, and complete that it has one at every destination.
	hasRecords, complete bool
	// present and skipped say how this scan has met the identity.
	present, skipped bool
	// unchanged says that this scan found it so. It is set only in a migration with references.
	unchanged bool
	// pruneTried says that it is an orphan whose key an item wanted, and pruned that it could be pruned for that.
	pruneTried, pruned bool
}

func (k known) orphan() bool { return k.hasRecords && !k.present }

// A shortHash is enough of a hash to compare it with one other.
type shortHash [8]byte

// A failure is what the index keeps of a tracking.Error.
type failure struct {
	identity      item.Identity
	category      item.Category
	seq           uint64
	undo, partial bool
}

func newIndex(m *coord.Migration) *index {
	x := &index{failedRows: map[int]bool{}, failures: map[item.Hash]failure{}, keys: map[string]*keyIndex{}}
	for _, t := range m.Targets {
		x.keys[t.Name] = &keyIndex{target: t}
	}
	return x
}

// add takes in one value of tracking, which replaces any earlier one of the same item.
func (x *index) add(change kv.Change) {
	t := change.Tracking
	if row := change.Row(); row > 0 {
		delete(x.failedRows, row)
		if t != nil {
			x.failedRows[row] = true
		}
		return
	}
	id := item.HashText(change.Token)
	delete(x.failures, id)
	if t == nil {
		if x.known.Get(id).tracked {
			*x.known.At(id) = known{}
		}
		return
	}
	held := t.Held()
	k := known{revision: change.Revision, tracked: true, hasRecords: len(held) > 0}
	k.complete = len(held) >= len(x.keys) && !slices.ContainsFunc(held, func(r *tracking.Record) bool { return r.State.MayBeAbsent() })
	switch t.State {
	case tracking.Migrated:
		k.current = shortHash(t.Version[:])
	case tracking.Pending:
		k.unfinished = true
		x.pending++
	case tracking.Failed:
		k.unfinished = true
		x.failures[id] = failure{t.Identity, t.Error.Category, t.Error.Seq, t.Error.Undo, t.Error.Partial}
	}
	*x.known.At(id) = k
	for _, r := range held {
		if keys := x.keys[r.Destination]; keys != nil {
			keys.addRecord(holderOf(id), r)
		}
	}
}

func (x *index) count(is func(known) bool) (n int) {
	for k := range x.known.Values() {
		if is(k) {
			n++
		}
	}
	return n
}

// isCurrent reports whether the candidate's version is the one that was migrated.
func (x *index) isCurrent(c *candidate) bool {
	return x.known.Get(c.id).current == shortHash(c.entry.Version[:])
}

// visit notes an item of the source, and tells an exact repeat from a different item with the same identity.
func (x *index) visit(c *candidate) (repeat, duplicate bool) {
	if c.entry.Identity == "" {
		return false, false
	}
	k, content := x.known.Get(c.id), shortHash(c.content[:])
	differs := k.content != shortHash{} && k.content != content
	switch {
	case c.rowOnly:
		k.present = true
	case c.skipped || differs:
		seen := x.extraContents.At(c.content)
		repeat, duplicate = *seen, !c.skipped
		*seen = true
		k.skipped = k.skipped || c.skipped
	default:
		repeat = k.content == content
		k.content, k.present = content, true
	}
	if k.tracked || k.present {
		*x.known.At(c.id) = k
	}
	return repeat, duplicate
}
