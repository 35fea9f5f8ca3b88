package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/spool"
)

const maxDelayed = 1 << 20

// A reorderBuffer delays the entries whose tracking lies far behind that of the last one queued, and
// queues them in the order of their tracking. The NATS server loads megabytes to read or replace
// one value, so in a large bucket a batch in random order would load most of it.
type reorderBuffer struct {
	leader  *coord.Leader
	entries entrySpool
	delayed []delayedEntry
	// furthest is the highest revision since the last flush.
	furthest kv.Revision
}

type delayedEntry struct {
	ref      spool.Ref
	revision kv.Revision
}

func (b *reorderBuffer) add(ctx context.Context, entry events.Entry) error {
	b.furthest = b.furthest.Max(entry.Revision)
	if entry.Revision.IsZero() || !entry.Revision.FarBefore(b.furthest) {
		return b.leader.Add(ctx, entry)
	}
	ref, err := b.entries.put(entry)
	if err != nil {
		return err
	}
	b.delayed = append(b.delayed, delayedEntry{ref, entry.Revision})
	if len(b.delayed) >= maxDelayed {
		return b.flush(ctx)
	}
	return nil
}

func (b *reorderBuffer) flush(ctx context.Context) error {
	slices.SortFunc(b.delayed, func(x, y delayedEntry) int { return x.revision.Compare(y.revision) })
	for _, delayed := range b.delayed {
		entry, err := b.entries.get(delayed.ref)
		if err != nil {
			return err
		}
		entry.Revision = delayed.revision
		if err := b.leader.Add(ctx, entry); err != nil {
			return err
		}
	}
	b.entries.close()
	b.delayed, b.furthest = nil, kv.Revision{}
	return nil
}

// An entrySpool keeps entries on disk, all but their Revision. Its zero value is empty, and it must be closed.
type entrySpool struct{ store spool.Store }

func (s *entrySpool) put(entry events.Entry) (spool.Ref, error) {
	return s.store.Put(entry.Append(nil))
}

func (s *entrySpool) get(ref spool.Ref) (events.Entry, error) {
	data, err := s.store.Get(ref)
	if err != nil {
		return events.Entry{}, err
	}
	return events.DecodeEntry(data)
}

// close drops the entries, and leaves the spool ready for more.
func (s *entrySpool) close() {
	s.store.Close()
	*s = entrySpool{}
}
