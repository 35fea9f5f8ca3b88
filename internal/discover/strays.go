package discover

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/spool"
)

// A region is a stretch of revisions in the tracking bucket.
type region uint32

const (
	regionSize = 1024
	// nearby is how many regions the server has at hand anyway.
	nearby    = 16
	maxStrays = 1 << 20
)

// strays holds back the changed items whose tracking lies far behind that of the last one queued,
// and queues them in the order of their tracking. The server loads megabytes to read or replace
// one value, so in a large bucket a batch in random order would load most of it.
type strays struct {
	shelf    spool.Shelf
	held     []stray
	furthest region
}

type stray struct {
	place  spool.Place
	region region
}

func (s *strays) add(ctx context.Context, l *coord.Leader, entry events.Entry, at region) error {
	if s.furthest = max(s.furthest, at); !entry.Known || entry.Row > 0 || at+nearby >= s.furthest {
		return l.Add(ctx, entry)
	}
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	place, err := s.shelf.Put(data)
	if s.held = append(s.held, stray{place, at}); err != nil || len(s.held) < maxStrays {
		return err
	}
	return s.release(ctx, l)
}

func (s *strays) release(ctx context.Context, l *coord.Leader) error {
	slices.SortStableFunc(s.held, func(a, b stray) int { return cmp.Compare(a.region, b.region) })
	for _, held := range s.held {
		var entry events.Entry
		data, err := s.shelf.Get(held.place)
		if err == nil {
			err = json.Unmarshal(data, &entry)
		}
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
