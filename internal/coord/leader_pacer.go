package coord

import (
	"context"
	"time"

	"github.com/jetferry/jetferry/internal/kv"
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

// A pacer bounds the memory that the server takes for a run. To read or replace one value it loads
// all that is around it, so a few changes all over a large bucket would have it hold the whole bucket.
type pacer struct {
	regions map[uint64]*region
	// cached lists the regions that the server still holds, oldest first, and bytes is their sum.
	cached []*region
	bytes  int
}

type region struct {
	bytes int
	until time.Time
}

func newPacer() *pacer { return &pacer{regions: map[uint64]*region{}} }

// note takes in stored tracking.
func (p *pacer) note(change kv.Change) {
	r := p.regions[change.Revision/regionSize]
	if r == nil {
		r = &region{}
		p.regions[change.Revision/regionSize] = r
	}
	r.bytes += len(change.Data) + storedExtra
}

// wait holds back work on the tracking at a revision until the server may load it.
func (p *pacer) wait(ctx context.Context, revision uint64) error {
	r := p.regions[revision/regionSize]
	if revision == 0 || r == nil || time.Now().Before(r.until) {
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
