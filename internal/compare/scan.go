package compare

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/sources"
)

const (
	// A chunk is full at either of these. It is smaller where each record takes a request.
	chunkItems     = 2000
	slowChunkItems = 250
	chunkBytes     = 4 << 20
	// chunksAhead is how many chunks may be under way behind the one that is counted next.
	chunksAhead = 2
)

// A scan reads a source, and checks its items at some of the migration's destinations.
type scan struct {
	*command
	m       *migration
	targets []*target
	// keysOnly asks only which record each item has. remembers adds the fields of that record.
	keysOnly, remembers bool
}

// A chunk is items that are checked together.
type chunk struct {
	items []discover.Evaluated
	bytes int
	// skipped and repeats count the items that were left out of it.
	skipped, repeats int
	// checks has one for each target, once done is closed.
	checks []*check
	done   chan struct{}
}

// run checks several chunks at once, and passes them to take in the order of the source.
func (s *scan) run(ctx context.Context, source sources.Reader, take func(*chunk) error) error {
	// The chunks before a source's error are still counted.
	var sourceErr error
	group, ctx := errgroup.WithContext(ctx)
	queue := make(chan *chunk, chunksAhead)
	group.Go(func() error {
		defer close(queue)
		sourceErr = s.split(ctx, source, func(c *chunk) error {
			select {
			case queue <- c:
				group.Go(func() error { return s.checkChunk(ctx, c) })
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		return nil
	})
	group.Go(func() error {
		for c := range queue {
			select {
			case <-c.done:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := take(c); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return sourceErr
}

func (s *scan) split(ctx context.Context, source sources.Reader, emit func(*chunk) error) error {
	limit := chunkItems
	for _, t := range s.targets {
		if t.InFlight() > 0 {
			limit = min(limit, max(slowChunkItems, t.InFlight()))
		}
	}
	c := &chunk{done: make(chan struct{})}
	err := discover.Each(ctx, s.m.def, source, func(e discover.Evaluated) error {
		switch {
		case e.Repeat:
			c.repeats++
		case e.Skipped:
			c.skipped++
		default:
			c.items, c.bytes = append(c.items, e), c.bytes+e.Row.Size()
		}
		if len(c.items) < limit && c.bytes < chunkBytes {
			return ctx.Err()
		}
		full := c
		c = &chunk{items: make([]discover.Evaluated, 0, len(full.items)), done: make(chan struct{})}
		return emit(full)
	})
	if err != nil {
		return err
	}
	return emit(c)
}

func (s *scan) checkChunk(ctx context.Context, c *chunk) error {
	for _, t := range s.targets {
		k := &check{scan: s, t: t, items: c.items, findings: make([]finding, len(c.items))}
		if err := k.run(ctx); err != nil {
			return err
		}
		c.checks = append(c.checks, k)
	}
	close(c.done)
	return nil
}
