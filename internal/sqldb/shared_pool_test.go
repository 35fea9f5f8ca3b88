package sqldb

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

type serverDialect struct{ Dialect }

func (serverDialect) Traits() *Traits { return &Traits{} }

func TestTheTablesOfADatabaseShareTheirConnections(t *testing.T) {
	as := func(user string) Target {
		return Target{Dialect: serverDialect{}, URL: &url.URL{User: url.User(user), Host: "db"}}
	}
	first, releaseFirst := WritersPool(as("ann"))
	earlier := &stubConn{}
	first.Put(earlier)
	second, releaseSecond := WritersPool(as("ann"))
	assert.True(t, earlier.closed, "it may lack a grant")
	other, releaseOther := WritersPool(as("bob"))
	assert.NotSame(t, first, other)
	assert.NoError(t, releaseOther())

	conn := &stubConn{}
	first.Put(conn)
	assert.NoError(t, releaseFirst())
	assert.NoError(t, releaseFirst())
	assert.Same(t, conn, second.Take())
	second.Put(conn)
	assert.False(t, conn.closed)
	assert.NoError(t, releaseSecond())
	assert.True(t, conn.closed)
}
