package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A census is tracking as the run found it, and what the scan has seen since. It holds hashes
// in place of identities, so that millions of items fit in memory.
type census struct {
	// partial says that it has only the unfinished items, and those that lookUp was asked for.
	partial bool
	// destinations is how many the migration has.
	destinations int
	// known has an entry for each id.
	known compact.Table[known]
	// extraContents holds the content hashes of the skipped items and the duplicates seen so far.
	extraContents compact.Table[bool]
	// failedRows holds the numbers of the failed rows that this scan has not replaced.
	failedRows map[int]bool
	failures   map[item.Hash]failure
	pending    map[item.Hash]item.Identity
	// leaving lists, in a partial census, the tracked items that were removed or skipped.
	leaving []item.Identity
}

// known is what the census has on one identity.
type known struct {
	// current is the version that needs no write, if there is one.
	current shortHash
	// content is the start of the hash of the first item with this identity in this scan.
	content contentHash
	flags   flags
}

// contentHash is compared only where the source has an identity twice.
type contentHash [6]byte

type flags uint16

const (
	// tracked says that it has tracking, and unfinished that it is failed or pending there.
	tracked flags = 1 << iota
	unfinished
	// hasRecords says that it holds some record, and complete that it has one at every destination.
	hasRecords
	complete
	// present and skipped say how this scan has met the identity.
	present
	skipped
	// removed says that a log has shown its row to be deleted.
	removed
	// unchanged says that this scan found it so. It is set only in a migration with references.
	unchanged
	// pruneTried says that it is an orphan whose key an item wanted, and pruned that it could be pruned for that.
	pruneTried
	pruned
	// ownsKey says that the item was given, in this run, the key that reads as its identity. See keyIndex.census.
	ownsKey
)

func (k known) is(flag flags) bool { return k.flags&flag != 0 }

func (k *known) set(flag flags, on bool) {
	if on {
		k.flags |= flag
	}
}

// A shortHash is enough of a hash to compare it with one other.
type shortHash [8]byte

// A failure is what the census keeps of a tracking.Error.
type failure struct {
	identity      item.Identity
	category      item.Category
	seq           uint64
	undo, partial bool
}

func newCensus(m *coord.Migration) *census {
	return &census{destinations: len(m.Targets), failedRows: map[int]bool{}, failures: map[item.Hash]failure{}, pending: map[item.Hash]item.Identity{}}
}

// add takes in an item's tracking, which replaces any that it had. The scan must not have met the item yet.
func (x *census) add(change kv.Change) {
	t := change.Tracking
	if t.Row > 0 {
		x.failedRows[t.Row] = true
		return
	}
	id, held := item.HashText(change.Token), t.Held()
	k := x.known.At(id)
	if k.is(unfinished) {
		delete(x.failures, id)
		delete(x.pending, id)
	}
	*k = known{flags: tracked}
	k.set(hasRecords, len(held) > 0)
	k.set(complete, hasAllRecords(held, x.destinations))
	switch t.State {
	case tracking.Migrated:
		k.current = shortHash(t.Version[:])
	case tracking.Pending:
		k.flags |= unfinished
		x.pending[id] = t.Identity
	case tracking.Failed:
		k.flags |= unfinished
		x.failures[id] = failure{t.Identity, t.Error.Category, t.Error.Seq, t.Error.Undo, t.Error.Partial}
	}
}

func hasAllRecords(held []*tracking.Record, destinations int) bool {
	return len(held) >= destinations && !slices.ContainsFunc(held, func(r *tracking.Record) bool { return r.State.MayBeAbsent() })
}

// lookUp adds a candidate's tracking to a partial census, before its visit.
func (x *census) lookUp(ctx context.Context, l *coord.Leader, c *candidate) error {
	if !x.partial || c.entry.Identity == "" || x.known.Get(c.id).flags != 0 {
		return nil
	}
	token := c.entry.Identity.Token()
	entry, err := l.Entry(ctx, token)
	if entry == nil {
		return err
	}
	t, err := entry.Skim()
	if err == nil {
		x.add(kv.Change{Token: token, Tracking: t})
	}
	return err
}

// addAll makes a partial census whole, before any visit.
func (x *census) addAll(ctx context.Context, store kv.Reader) error {
	if !x.partial {
		return nil
	}
	x.partial = false
	return store.Glance(ctx, func(change kv.Change) error {
		x.add(change)
		return nil
	})
}

func (x *census) count(is func(known) bool) (n int) {
	for k := range x.known.Values() {
		if is(k) {
			n++
		}
	}
	return n
}

// isCurrent reports whether the candidate's version is the one that was migrated.
func (x *census) isCurrent(c *candidate) bool {
	return x.known.Get(c.id).current == shortHash(c.entry.Version[:])
}

// visit notes an item of the source, and tells an exact repeat from a different item with the same identity.
func (x *census) visit(c *candidate) (repeat, duplicate bool) {
	if c.entry.Identity == "" {
		return false, false
	}
	if c.skipped && !c.rowOnly && x.known.Get(c.id).flags == 0 {
		// Most skipped items have no tracking, and need no room.
		return x.repeatsExtra(c), false
	}
	k, content := x.known.At(c.id), contentHash(c.content[:])
	switch differs := k.content != (contentHash{}) && k.content != content; {
	case c.rowOnly:
		k.flags |= present
	case c.skipped || differs:
		repeat, duplicate = x.repeatsExtra(c), !c.skipped
		if c.skipped {
			x.markLeaving(k, skipped, c.entry.Identity)
		}
	default:
		repeat = k.content == content
		k.content, k.flags = content, k.flags|present
	}
	return repeat, duplicate
}

func (x *census) markRemoved(identity item.Identity) {
	if id := idOf(identity); x.known.Get(id).is(tracked) {
		x.markLeaving(x.known.At(id), removed, identity)
	}
}

func (x *census) markLeaving(k *known, flag flags, identity item.Identity) {
	if x.partial && !k.is(skipped|removed) {
		x.leaving = append(x.leaving, identity)
	}
	k.flags |= flag
}

// repeatsExtra notes a skipped item or a duplicate, and reports whether the very same came before.
func (x *census) repeatsExtra(c *candidate) (repeat bool) {
	seen := x.extraContents.At(c.content)
	repeat, *seen = *seen, true
	return repeat
}
