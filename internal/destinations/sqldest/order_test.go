package sqldest

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func oneAtATime(_ *Config, o *connector.Options) { o.Concurrency = 1 }

func TestKeysAreGeneratedInTheOrderOfTheRequests(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for table, reference := range map[string]string{"flat": "", "tree": ", FOREIGN KEY (parent) REFERENCES tree (id)"} {
			db.Exec("CREATE TABLE " + table + " (id " + db.Serial() + ", n integer UNIQUE CHECK (n >= 0), a text, b text, parent bigint" + reference + ")")
			var records, failures, want []string
			for n := range 30 {
				value, failure := n, ""
				switch n % 10 {
				case 4:
					value, failure = -n, "rejected"
				case 8:
					value, failure = n-1, "rejected"
				default:
					want = append(want, fmt.Sprint(n))
				}
				records, failures = append(records, fmt.Sprintf(`{"n": %d%s}`, value, []string{``, `, "a": "x"`, `, "b": "x"`}[n%3])), append(failures, failure)
			}
			s := open(t, db.URL, table, generated, oneAtATime)
			s.fail(s.write(records...), failures...)
			assert.Equal(t, want, db.Rows("SELECT n FROM "+table+" ORDER BY id"), table)
		}
	})
}

// A tripCounter counts how often a client sends after it has been answered.
type tripCounter struct {
	answered atomic.Bool
	trips    atomic.Int64
}

type noticingWriter struct {
	io.Writer
	notice func()
}

func (w noticingWriter) Write(data []byte) (int, error) {
	w.notice()
	return w.Writer.Write(data)
}

// relay passes one connection on to the database, and returns the URL for it.
func (c *tripCounter) relay(t *testing.T, db *sqltest.DB) string {
	address, err := url.Parse(db.URL + db.Pick("?sslmode=disable", "?tls=false", ""))
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	target := address.Host
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		server, err := net.Dial("tcp", target)
		if !assert.NoError(t, err) {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(noticingWriter{client, func() { c.answered.Store(true) }}, server) }()
		_, _ = io.Copy(noticingWriter{server, func() {
			if c.answered.Swap(false) {
				c.trips.Add(1)
			}
		}}, client)
	}()
	address.Host = listener.Addr().String()
	return address.String()
}

func TestOneRowAtATimeTakesFewRoundTripsAndLeavesNoSavepoint(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		const rows = 20
		db.Exec("CREATE TABLE people (id " + db.Serial() + ", email varchar(20) UNIQUE, n integer CHECK (n >= 0))")
		var counter tripCounter
		s := open(t, counter.relay(t, db), "people", matching("email"))
		transaction := s.begin().(*tx)
		stage := func(id, n int) []connector.Result {
			results, err := s.stage(transaction, false, objects(fmt.Sprintf(`{"email": "u%d", "n": %d}`, id, n)))
			require.NoError(t, err)
			return results
		}
		// MySQL prepares each statement in a trip of its own, and reads a written row back.
		most := 8
		if db.Dialect == postgres.Dialect {
			most = 4
		}
		for n, operation := range []string{"insert", "update"} {
			before := counter.trips.Load()
			for id := range rows {
				s.succeed(stage(id, n))
			}
			t.Log(operation, counter.trips.Load()-before)
			assert.LessOrEqual(t, int(counter.trips.Load()-before), most*rows+1, operation)
		}
		s.fail(stage(0, -1), "rejected")
		s.succeed(stage(0, 2))
		assert.ErrorContains(t, transaction.conn.Exec(t.Context(), "RELEASE SAVEPOINT step"), "does not exist")
	})
}
