package sqldest

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// unfinished leaves a transaction open that has inserted row 1.
func (s subject) unfinished() connector.Tx {
	tx := s.begin()
	results, err := s.stage(tx, false, objects(`{"id":1}`))
	require.NoError(s, err)
	s.succeed(results)
	return tx
}

func TestQuiesceWaitsForAnOpenTransaction(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY)")
		writer, waiter := open(t, db.URL, "r"), open(t, db.URL, "r")
		tx := writer.unfinished()

		brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		require.Error(t, waiter.d.Quiesce(brief))

		done := make(chan error)
		go func() { done <- waiter.d.Quiesce(t.Context()) }()
		require.NoError(t, tx.Commit(t.Context()))
		require.NoError(t, <-done)
		assert.NotNil(t, waiter.read(`{"id":1}`)[0].Record)
	})
}

func TestAFrozenTransactionIsEnded(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"the server", "Quiesce"} {
		t.Run("by "+by, func(t *testing.T) {
			t.Parallel()
			sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
				db.Exec("CREATE TABLE r (id int PRIMARY KEY)")
				writer, waiter := open(t, db.URL, "r"), open(t, db.URL, "r")
				// A connection keeps its timeout, so these two must not share theirs.
				waiter.d.pool = &sqldb.Pool{}
				defer waiter.d.pool.Close()
				writer.d.timeout, waiter.d.timeout = time.Hour, time.Second
				if by == "the server" {
					writer.d.timeout, waiter.d.timeout = waiter.d.timeout, writer.d.timeout
				}
				// On a slow machine the server may end it even sooner, which is as good.
				var tx connector.Tx
				policy := retry.Policy{Retries: 10}
				require.NoError(t, policy.Do(t.Context(), func() (err error) {
					tx, err = writer.d.Begin(t.Context())
					return err
				}))
				defer tx.Rollback()
				_, _ = writer.stage(tx, false, objects(`{"id":1}`))
				require.NoError(t, policy.Do(t.Context(), func() error { return waiter.d.Quiesce(t.Context()) }))
				assert.Error(t, tx.Commit(t.Context()))
				assert.Empty(t, db.Dump("r"))
			})
		})
	}
}

func TestAHeldSQLiteFileIsAPassingFailure(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE r (id int PRIMARY KEY)", "BEGIN IMMEDIATE")
	s := open(t, db.URL, "r")
	s.d.timeout = 10 * time.Millisecond
	_, err := s.d.Begin(t.Context())
	assert.True(t, isTransient(err), err)
	assert.ErrorContains(t, s.d.Quiesce(t.Context()), "end the program")
	db.Exec("ROLLBACK")
	s.d.timeout = lockTimeout
	s.succeed(s.write(`{"id":1}`))
}

func TestADeadlockIsAPassingFailure(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY)", "INSERT INTO r VALUES (1), (2)")
		s := open(t, db.URL, "r")
		txs, keys := []connector.Tx{s.begin(), s.begin()}, s.requests(objects(`{"id":1}`, `{"id":2}`))
		for i, tx := range txs {
			_, err := tx.Read(t.Context(), keys[i:i+1])
			require.NoError(t, err)
		}
		errs := make(chan error)
		for _, tx := range txs {
			go func() {
				_, err := tx.Read(t.Context(), keys)
				tx.Rollback()
				errs <- err
			}()
		}
		first, second := <-errs, <-errs
		assert.True(t, isTransient(first) && second == nil || first == nil && isTransient(second), "%v and %v", first, second)
	})
}

func TestALostConnection(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY)")
		s := open(t, db.URL, "r")
		s.succeed(s.write(`{"id":2}`))
		db.Disconnect()
		tx := s.unfinished()
		db.Disconnect()
		_, err := tx.Write(t.Context(), s.requests(objects(`{"id":3}`)))
		assert.True(t, isTransient(err), err)
		assert.Error(t, tx.Commit(t.Context()))
		s.succeed(s.write(`{"id":4}`))
		assert.Equal(t, []string{"2", "4"}, db.Dump("r"))
	})
}

func TestAServerThatHangsUpIsDown(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	for _, scheme := range []string{"postgres", "mysql"} {
		_, err := open(t, scheme+"://u:hunter2@"+listener.Addr().String()+"/d", "r").d.Begin(t.Context())
		var transient *connector.Transient
		require.ErrorAs(t, err, &transient)
		assert.True(t, transient.Down)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestATableThatWasAlteredAfterAFailure(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY)")
		s := open(t, db.URL, "r")
		s.fail(s.write(`{"id":1,"v":2}`), `no column "v"`)
		db.Exec("ALTER TABLE r ADD COLUMN v int")
		assert.Equal(t, `{"id":1,"v":2}`, show(s.succeed(s.write(`{"id":1,"v":2}`))[0]))
	})
}

func TestRequestsWaitForTheRateAndAreTimed(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE r (id int PRIMARY KEY)")
	s := open(t, db.URL, "r")
	var events []string
	s.d.env.Wait = func(context.Context) error { events = append(events, "wait"); return nil }
	s.d.env.Observe = func(operation string, _ time.Duration) { events = append(events, operation) }
	s.succeed(s.write(`{"id":1}`, `{"id":2}`))
	assert.Equal(t, []string{"wait", "read", "wait", "write", "commit"}, events)
}
