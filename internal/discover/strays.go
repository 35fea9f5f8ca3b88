package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/spool"
)

const (
	maxStrays = 1 << 20
)

// strays holds back the changed items whose tracking lies far behind that of the last one queued,
// and queues them in the order of their tracking. The server loads megabytes to read or replace
// one value, so in a large bucket a batch in random order would load most of it.
type strays struct {
	shelf    spool.Store
	held     []stray
	furthest kv.Revision
}

type stray struct {
	place    spool.Ref
	revision kv.Revision
}

func (s *strays) add(ctx context.Context, l *coord.Leader, entry events.Entry) error {
	at := entry.Revision
	s.furthest = s.furthest.Max(at)
	if at.IsZero() || !at.FarBefore(s.furthest) {
		return l.Add(ctx, entry)
	}
	place, err := shelve(&s.shelf, entry)
	if s.held = append(s.held, stray{place, at}); err != nil || len(s.held) < maxStrays {
		return err
	}
	return s.release(ctx, l)
}

func (s *strays) release(ctx context.Context, l *coord.Leader) error {
	slices.SortFunc(s.held, func(a, b stray) int { return a.revision.Compare(b.revision) })
	for _, held := range s.held {
		entry, err := unshelve(&s.shelf, held.place)
		entry.Revision = held.revision
		if err == nil {
			err = l.Add(ctx, entry)
		}
		if err != nil {
			return err
		}
	}
	s.shelf.Close()
	*s = strays{}
	return nil
}
