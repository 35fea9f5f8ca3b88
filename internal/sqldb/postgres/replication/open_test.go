package replication_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestResumingLosesAndRepeatsNothing(t *testing.T) {
	s := newSource(t, plainTable)
	r := s.open("", byID("t"))
	slow := sqltest.Open(t, s.URL)
	slow.Exec("BEGIN; INSERT INTO t VALUES (1)")
	s.Exec("INSERT INTO t VALUES (2)")
	assert.Equal(t, []string{"0+2"}, r.changes())
	s.confirm(r)
	s.Exec("INSERT INTO t VALUES (3)", "INSERT INTO t VALUES (4)")
	commits := r.readTo(r.mark(false))
	r.Close()
	slow.Exec("COMMIT")
	for from, want := range map[changelog.Position][]string{commits[0].Position: {"0+4", "0+1"}, r.at: {"0+1"}} {
		again := s.open(from, byID("t"))
		assert.True(t, again.resumed)
		assert.Equal(t, from, again.at)
		assert.Equal(t, r.Coverage(), again.Coverage())
		assert.Equal(t, want, again.changes())
	}
}

func TestAGapInTheLogIsNotResumed(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable)
	drop := "SELECT pg_drop_replication_slot('" + s.name + "')"
	alter := "ALTER PUBLICATION " + s.name
	for _, statements := range [][]string{
		{drop},
		{drop, "SELECT pg_create_logical_replication_slot('" + s.name + "', 'pgoutput')"},
		{"SELECT pg_replication_slot_advance('" + s.name + "', pg_current_wal_lsn())"},
		{alter + " DROP TABLE t", alter + " ADD TABLE t"},
		{alter + " SET (publish = 'insert')"},
		{"DROP PUBLICATION " + s.name},
		{"DROP PUBLICATION " + s.name, "CREATE PUBLICATION " + s.name + " FOR ALL TABLES"},
	} {
		r := s.open("", byID("t"))
		s.Exec("INSERT INTO t VALUES (1)")
		s.Exec(statements...)
		// A slot that has moved shows only to Read.
		_, err := r.Mark(t.Context(), false)
		if err == nil {
			err = r.failure()
		}
		require.ErrorIs(t, err, changelog.ErrReopen, statements)
		r = s.open(r.at, byID("t"))
		assert.False(t, r.resumed, statements)
		s.Exec("DELETE FROM t")
		assert.Equal(t, []string{"0-1"}, r.changes(), statements)
	}
	at := s.open("", byID("t")).at
	for _, from := range []changelog.Position{"binlog.000001:4", ":", "1" + at} {
		assert.False(t, s.open(from, byID("t")).resumed, from)
	}
}

func TestAReaderThatIsStuckGivesWay(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable)
	stuck := s.open("", byID("t"))
	go func() {
		_ = stuck.Read(t.Context(), func(commit changelog.Commit) {
			if len(commit.Changes) > 0 {
				<-t.Context().Done()
			}
		})
	}()
	s.Exec("INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2, repeat('x', 30000000))")
	s.await("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND lower(wait_event) = 'walsenderwritedata'")
	r := s.open(stuck.at, byID("t"))
	assert.True(t, r.resumed)
	assert.Equal(t, []string{"0+1", "0+2"}, r.changes())
}

func TestOpenWaitsForAWriterAndHoldsUpNone(t *testing.T) {
	s := newSource(t, plainTable)
	slow := sqltest.Open(t, s.URL)
	slow.Exec("BEGIN; INSERT INTO t VALUES (1)")
	opened := make(chan error)
	open := func(ctx context.Context) {
		log, err := s.server.Open(ctx, s.name, byID("t"), "")
		if err == nil {
			log.Close()
		}
		opened <- err
	}
	ctx, cancel := context.WithCancel(t.Context())
	go open(ctx)
	s.await("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'")
	s.Exec("INSERT INTO t VALUES (2)", "DELETE FROM t")
	cancel()
	require.ErrorIs(t, <-opened, context.Canceled)
	go open(t.Context())
	slow.Exec("COMMIT")
	require.NoError(t, <-opened)
}

func TestHeldAndDrop(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable)
	held := func() int64 {
		bytes, err := s.server.Held(t.Context(), s.name)
		require.NoError(t, err)
		return bytes
	}
	requireGone := func() {
		require.Empty(t, s.slot("1"))
		require.Empty(t, s.Rows("TABLE pg_publication"))
		require.Zero(t, held())
	}
	r := s.open("", byID("t"))
	s.Exec("INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(1, 100) n")
	assert.Len(t, r.changes(), 1)
	assert.Greater(t, held(), int64(100_000))

	neighbour := newSource(t)
	require.NoError(t, neighbour.server.Drop(t.Context(), s.name))
	assert.Equal(t, []string{"t"}, s.slot("active"), "the slot is not of that database")
	_, err := neighbour.server.Open(t.Context(), s.name, nil, "")
	require.ErrorContains(t, err, "is not of this database")

	for range 2 {
		require.NoError(t, s.server.Drop(t.Context(), s.name))
		requireGone()
	}
	require.Error(t, r.failure())
	s.open("", byID("t"))
	for range 2 {
		s.Exec(s.server.DropStatement(s.name))
		requireGone()
	}
}
