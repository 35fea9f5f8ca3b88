package sources

import (
	"context"
	"io"
	"sync"
)

// A command holds what the sources of one command share, by name.
type command struct {
	mu     sync.Mutex
	shared map[string]io.Closer
}

type commandKey struct{}

// WithCommand lets the sources that are read under a context share things, such as a snapshot. end closes those.
func WithCommand(ctx context.Context) (_ context.Context, end func()) {
	c := &command{shared: map[string]io.Closer{}}
	return context.WithValue(ctx, commandKey{}, c), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, thing := range c.shared {
			_ = thing.Close()
		}
		clear(c.shared)
	}
}

// Shared gives the command's thing of that name, and builds it on first use. build must not block.
// It reports false outside a command.
func Shared[T io.Closer](ctx context.Context, name string, build func() T) (thing T, ok bool) {
	c, ok := ctx.Value(commandKey{}).(*command)
	if !ok {
		return thing, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shared[name] == nil {
		c.shared[name] = build()
	}
	thing, ok = c.shared[name].(T)
	return thing, ok
}
