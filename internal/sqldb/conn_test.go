package sqldb

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// A stubConn answers each query with one row, and then with err.
type stubConn struct {
	Conn
	err     error
	queries int
	closed  bool
}

func (c *stubConn) Query(_ context.Context, _ string, _ []Cell, each func([]Cell)) error {
	c.queries++
	each([]Cell{"a", nil})
	return c.err
}

func (c *stubConn) Close() { c.closed = true }

func TestACatalogKeepsItsFirstError(t *testing.T) {
	conn, lost := &stubConn{}, errors.New("lost")
	catalog := NewCatalog(t.Context(), conn)
	assert.Equal(t, []TextRow{{"a", ""}}, catalog.Rows("first"))
	conn.err = lost
	assert.Empty(t, catalog.Rows("second"))
	conn.err = nil
	assert.Empty(t, catalog.Rows("third"))
	assert.Equal(t, lost, catalog.Err)
	assert.Equal(t, 2, conn.queries)
}

func TestAnUnusedPoolKeepsOnlyItsNewestConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, conns := Pool{Keep: 2}, []*stubConn{{}, {}, {}}
		closed := func() []bool { return Map(conns, func(c *stubConn) bool { return c.closed }) }
		for _, conn := range conns {
			pool.Put(conn)
		}
		time.Sleep(2 * trimAfter)
		assert.Same(t, conns[2], pool.Take())
		assert.Equal(t, []bool{true, false, false}, closed())
		assert.NoError(t, pool.Close())
		pool.Put(conns[2])
		assert.Equal(t, []bool{true, true, true}, closed())
	})
}
