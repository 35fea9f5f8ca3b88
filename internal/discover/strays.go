package discover

import (
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/spool"
)

const (
	// nearby is how many revisions the server has at hand anyway.
	nearby    = 16 << 10
	maxStrays = 1 << 20
)

// strays holds back the changed items whose tracking lies far behind that of the last one queued,
// and queues them in the order of their tracking. The server loads megabytes to read or replace
// one value, so in a large bucket a batch in random order would load most of it.
type strays struct {
	shelf    spool.Store
	held     []stray
	furthest uint64
}

type stray struct {
	place    spool.Ref
	revision uint64
}

func (s *strays) add(ctx context.Context, l *coord.Leader, entry events.Entry) error {
	at := entry.Revision
	if s.furthest = max(s.furthest, at); at == 0 || at+nearby >= s.furthest {
		return l.Add(ctx, entry)
	}
	place, err := shelve(&s.shelf, entry)
	if s.held = append(s.held, stray{place, at}); err != nil || len(s.held) < maxStrays {
		return err
	}
	return s.release(ctx, l)
}

func (s *strays) release(ctx context.Context, l *coord.Leader) error {
	slices.SortFunc(s.held, func(a, b stray) int { return cmp.Compare(a.revision, b.revision) })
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
