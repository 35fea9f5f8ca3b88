package httpclient

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"
)

// A guardedConn checks its requests' permits before each write to the socket. If the process
// was frozen with a request queued inside net/http, the request fails on waking and is not sent late.
type guardedConn struct {
	net.Conn

	mu sync.Mutex
	// permits covers the requests under way. Under HTTP/2 a write may be part of any of them.
	permits []permit
}

// A permit is the check for all requests with one context, so that a write makes it only once.
type permit struct {
	ctx      context.Context
	check    func(context.Context) error
	requests int
}

func dialGuarded(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &guardedConn{Conn: conn}, nil
}

func (c *guardedConn) Write(p []byte) (int, error) {
	if err := c.permitted(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *guardedConn) permitted() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.permits {
		if err := p.check(p.ctx); err != nil {
			return err
		}
	}
	return nil
}

// guard makes a connection call check with ctx before each write, until end is called.
// Requests with the same context must have the same check.
func guard(ctx context.Context, conn net.Conn, check func(context.Context) error) (end func(answered bool)) {
	switch c := conn.(type) {
	case *tls.Conn:
		return guard(ctx, c.NetConn(), check)
	case *guardedConn:
		c.add(ctx, check)
		return func(answered bool) {
			// A request that timed out during a freeze may still be queued, so its failing check stays.
			if answered || check(ctx) == nil {
				c.remove(ctx)
			}
		}
	}
	return func(bool) {}
}

func (c *guardedConn) add(ctx context.Context, check func(context.Context) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.index(ctx); i >= 0 {
		c.permits[i].requests++
		return
	}
	c.permits = append(c.permits, permit{ctx: ctx, check: check, requests: 1})
}

func (c *guardedConn) remove(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.index(ctx)
	c.permits[i].requests--
	if c.permits[i].requests == 0 {
		c.permits = slices.Delete(c.permits, i, i+1)
	}
}

func (c *guardedConn) index(ctx context.Context) int {
	return slices.IndexFunc(c.permits, func(p permit) bool { return p.ctx == ctx })
}
