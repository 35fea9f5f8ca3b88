package binlog_test

import (
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/mysql/binlog"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// A proxy stands before a test server.
type proxy struct {
	address atomic.Value
	silent  atomic.Bool
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

func (db *database) throughProxy() (*database, *proxy) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(db.t, err)
	db.t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{}
	p.address.Store(db.target().URL.Host)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client)
		}
	}()
	return db.at(func(u *url.URL) { u.Host = listener.Addr().String() }), p
}

func (p *proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.address.Load().(string))
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if p.silent.Load() {
				return len(data), nil
			}
			return client.Write(data)
		}), server)
	}()
	_, _ = io.Copy(server, client)
}

func TestASilentServerIsATransientError(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		db, p := db.throughProxy()
		f := db.open("", "t")
		binlog.SetSilence(f.Log, time.Second)
		start := f.position()
		db.Exec("INSERT INTO t VALUES (1)")
		f.read()
		require.Eventually(t, func() bool { at, err := f.state(); return at != start || err != nil }, patience, tick)
		p.silent.Store(true)
		require.ErrorAs(t, f.failure(), new(*retry.Transient))
	})
}

func TestAnotherServerAtTheAddressIsNoticed(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		other := sqltest.LoggedMariaDB(t)
		if db.mariaDB {
			other = sqltest.LoggedMySQL(t)
		}
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		user, p := db.user("127.0.0.1", "").throughProxy()
		db.Exec("GRANT ALL ON *.* TO " + db.name + "@'127.0.0.1'")
		other.Exec("CREATE USER "+db.name+"@'127.0.0.1' IDENTIFIED BY 'secret'", "GRANT ALL ON *.* TO "+db.name+"@'127.0.0.1'")
		f := user.open("", "t")
		var secure *follower
		if !db.mariaDB {
			secure = user.at(func(u *url.URL) { u.RawQuery = "tls=skip-verify" }).open("", "t")
		}
		moved, err := url.Parse(other.URL)
		require.NoError(t, err)
		p.address.Store(moved.Host)
		_, err = f.Mark(t.Context(), false)
		require.ErrorIs(t, err, changelog.ErrReopen)
		require.ErrorIs(t, f.read().failure(), changelog.ErrReopen)
		if secure != nil {
			// The test's MariaDB has no TLS.
			require.ErrorContains(t, secure.read().failure(), "does not support TLS")
		}
	})
}

func TestTheURLsSocketIsUsed(t *testing.T) {
	shared(t, func(_ *testing.T, db *database) {
		user := db.user("localhost", "").at(func(u *url.URL) { u.RawQuery = "socket=" + db.Rows("SELECT @@socket")[0] })
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "GRANT ALL ON *.* TO "+db.name+"@localhost")
		f := user.follow("t")
		db.Exec("INSERT INTO t VALUES (1)")
		f.expect("0+1")
	})
}

func TestTLSIsPreferred(t *testing.T) {
	shared(t, func(_ *testing.T, db *database) {
		user := db.user("127.0.0.1", db.either("REQUIRE SSL", ""))
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "GRANT ALL ON *.* TO "+db.name+"@'127.0.0.1'")
		f := user.follow("t")
		db.Exec("INSERT INTO t VALUES (1)")
		f.expect("0+1")
	})
}
