package httpclient

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryRequestOnAConnectionKeepsItsGuard(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	conn := &guardedConn{Conn: near}
	write := func() error {
		_, err := conn.Write([]byte("frame"))
		return err
	}
	errLapsed := errors.New("lapsed")
	lapsed := func(context.Context) error { return errLapsed }
	late, other := t.Context(), context.WithoutCancel(t.Context())

	guard(late, conn, lapsed)(true)
	require.NoError(t, write(), "a request that was answered guards nothing")

	endLate := guard(late, conn, lapsed)
	endOther := guard(other, conn, func(context.Context) error { return nil })
	require.ErrorIs(t, write(), errLapsed)
	guard(late, conn, lapsed)(true)
	require.ErrorIs(t, write(), errLapsed, "the answer to one request leaves the guard of another with its context")
	endOther(true)
	endLate(false)
	require.ErrorIs(t, write(), errLapsed, "a request that timed out may still be queued")
}

func TestRequestsWithOneContextShareACheck(t *testing.T) {
	conn, checks := &guardedConn{}, 0
	for range 64 {
		guard(t.Context(), conn, func(context.Context) error {
			checks++
			return nil
		})
	}
	require.NoError(t, conn.permitted())
	require.Equal(t, 1, checks)
}
