package httpclient

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

// A guardedConn asks before each write to the socket. A process that was frozen with a
// request queued inside net/http thus drops it on waking, rather than sending it late.
type guardedConn struct {
	net.Conn
	check atomic.Pointer[func() error]
}

func dialGuarded(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &guardedConn{Conn: conn}, nil
}

func (c *guardedConn) Write(p []byte) (int, error) {
	if check := c.check.Load(); check != nil {
		if err := (*check)(); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(p)
}

func guard(conn net.Conn, check func() error) {
	for {
		switch c := conn.(type) {
		case *tls.Conn:
			conn = c.NetConn()
		case *guardedConn:
			c.check.Store(&check)
			return
		default:
			return
		}
	}
}
