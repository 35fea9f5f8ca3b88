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
	// checks has one for each request under way. Under HTTP/2 a write may be part of any of them.
	checks []*func() error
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
	for _, check := range c.checks {
		if err := (*check)(); err != nil {
			return err
		}
	}
	return nil
}

// guard makes a connection call check before each write, until end is called.
func guard(conn net.Conn, check func() error) (end func(answered bool)) {
	switch c := conn.(type) {
	case *tls.Conn:
		return guard(c.NetConn(), check)
	case *guardedConn:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.checks = append(c.checks, &check)
		return func(answered bool) {
			// A request that timed out during a freeze may still be queued, so its failing check stays.
			if !answered && check() != nil {
				return
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			c.checks = slices.DeleteFunc(c.checks, func(other *func() error) bool { return other == &check })
		}
	}
	return func(bool) {}
}
