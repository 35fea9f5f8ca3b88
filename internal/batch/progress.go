package batch

import (
	"context"
	"sync"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
)

// progress notes the writes that are answered, since a slow batch may take minutes to settle. It is only for display.
type progress struct {
	mu       sync.Mutex
	answered map[answer]bool
}

type answer struct {
	target *coord.Target
	item   item.Identity
}

// watch gives the context for some writes to a destination.
func (p *progress) watch(ctx context.Context, t *coord.Target) context.Context {
	return connector.WithProgress(ctx, func(request connector.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.answered == nil {
			p.answered = map[answer]bool{}
		}
		p.answered[answer{t, request.Item}] = true
	})
}

// items estimates how many items are written, where each has a record at so many destinations.
func (p *progress) items(destinations int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.answered) / destinations
}
