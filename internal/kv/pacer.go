package kv

import (
	"context"
	"time"

	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// A region is this many revisions, which the server stores side by side.
	regionSize = 1024
	// storedExtra is about what the server adds to each value.
	storedExtra = 250
	// cachedFor is how long the server keeps in memory what it has loaded.
	cachedFor   = 10 * time.Second
	cachedBytes = 1 << 30
)

// A Pacer bounds the memory that the server takes for a run. To read or replace one value it loads
// the whole block around it, so a few changes all over a large bucket would have it hold the whole bucket.
type Pacer struct {
	regions map[uint64]*region
	// cached lists the regions that the server still holds, oldest first, and bytes is their sum.
	cached []*region
	bytes  int
}

type region struct {
	bytes int
	until time.Time
}

// NewPacer gives a Pacer that has seen no tracking.
func NewPacer() *Pacer { return &Pacer{regions: map[uint64]*region{}} }

// Note counts stored tracking, as a scan meets it.
func (p *Pacer) Note(change Change) {
	r := p.regions[change.Revision.seq/regionSize]
	if r == nil {
		r = &region{}
		p.regions[change.Revision.seq/regionSize] = r
	}
	r.bytes += len(change.Data) + storedExtra
}

// Wait delays work on the tracking at a revision until the server may load it.
func (p *Pacer) Wait(ctx context.Context, revision Revision) error {
	r := p.regions[revision.seq/regionSize]
	if revision.IsZero() || r == nil || time.Now().Before(r.until) {
		return nil
	}
	for len(p.cached) > 0 && (p.bytes+r.bytes > cachedBytes || !time.Now().Before(p.cached[0].until)) {
		if err := retry.Sleep(ctx, time.Until(p.cached[0].until)); err != nil {
			return err
		}
		p.cached, p.bytes = p.cached[1:], p.bytes-p.cached[0].bytes
	}
	r.until, p.cached, p.bytes = time.Now().Add(cachedFor), append(p.cached, r), p.bytes+r.bytes
	return nil
}
