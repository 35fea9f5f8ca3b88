package e2e

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// holdCommit relays connections to a test database, and gives the URL to use. It stops the
// first COMMIT and sends a function that lets it through or drops it, and waits for the server.
func holdCommit(t *testing.T, db *sqltest.DB) (string, <-chan func(deliver bool)) {
	u, err := url.Parse(db.URL + db.Pick("?sslmode=disable", "?tls=false", ""))
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	address, held := u.Host, make(chan func(bool), 1)
	var first sync.Once
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		ended := make(chan struct{})
		go func() {
			_, _ = io.Copy(client, server)
			_, _ = io.Copy(io.Discard, server)
			server.Close()
			close(ended)
		}()
		finish := func(last []byte) {
			_, _ = server.Write(last)
			_ = server.(*net.TCPConn).CloseWrite()
			<-ended
		}
		for buf := make([]byte, 64<<10); ; {
			n, err := client.Read(buf)
			if err != nil {
				finish(nil)
				return
			}
			hold := false
			if bytes.HasSuffix(bytes.TrimSuffix(buf[:n], []byte{0}), []byte("COMMIT")) {
				first.Do(func() { hold = true })
			}
			if hold {
				held <- func(deliver bool) { finish(map[bool][]byte{true: buf[:n]}[deliver]) }
				<-ended
				return
			}
			_, _ = server.Write(buf[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	u.Host = listener.Addr().String()
	return u.String(), held
}

func TestSQLKillAtCommitWithGeneratedKeys(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ deliver, late, rerun bool }{
		"it lands, then run":               {deliver: true, rerun: true},
		"it is lost, then run":             {rerun: true},
		"it lands during the next run":     {deliver: true, late: true, rerun: true},
		"it lands, then roll back":         {deliver: true},
		"it lands during the rolling back": {deliver: true, late: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
				db.Exec("CREATE TABLE r (id "+db.Serial()+", name text)", "INSERT INTO r (name) VALUES ('theirs')")
				relayed, held := holdCommit(t, db)
				p := intoTable(t, db, "r", "generated: true", "map: '{name}'").with("DB=" + relayed)
				p.sourceLines(`{"id":1,"name":"a"}`, `{"id":2,"name":"b"}`)
				killed := p.start("jetferry", "run")
				var resolve func(bool)
				select {
				case resolve = <-held:
				case <-killed.done:
					t.Fatal("the run ended without a COMMIT")
				}
				if killed.kill(); !c.late {
					resolve(c.deliver)
				}
				next := p.start("jetferry", map[bool][]string{true: {"run"}, false: {"rollback", "m"}}[c.rerun]...)
				if c.late {
					await(t, "the wait for the dead run's transaction", func() bool {
						return next.exited() || len(db.Rows(db.Pick("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'",
							"SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'", ""))) > 0
					})
					resolve(c.deliver)
				}
				if next.wait().exits(0); c.rerun {
					assert.Equal(t, []string{"a", "b", "theirs"}, db.Rows("SELECT name FROM r ORDER BY name"))
					p.jetferry("rollback", "m").is(0, counts{"deleted": 2})
				}
				assert.Equal(t, []string{"1|theirs"}, db.Dump("r"))
			})
		})
	}
}
