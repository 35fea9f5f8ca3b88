package replication_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestThePositionMovesWithOtherTablesAndDatabases(t *testing.T) {
	t.Parallel()
	s, neighbour := newSource(t, plainTable, "CREATE TABLE other (id int)"), newSource(t, "CREATE TABLE other (id int)")
	r := s.open("", byID("t"))
	for _, db := range []*source{s, neighbour, s, neighbour} {
		was := r.at
		db.Exec("INSERT INTO other VALUES (1)")
		mark := r.mark(false)
		assert.False(t, mark.Reached(was))
		assert.Empty(t, r.readTo(mark))
		s.confirm(r)
	}
}

// nearWraparound puts the next transaction id 100 before the end of its eighth epoch.
// It also leaves pg_hba.conf with no line for replication, which only physical replication needs.
const nearWraparound = `echo 'VACUUM FREEZE' | postgres --single -F postgres
	dd if=/dev/zero of=pg_xact/0FFF bs=1024 count=256
	pg_resetwal -e 7 -x 4294967196 -u 4294967000 -D .
	echo 'host all all 127.0.0.1/32 password' > pg_hba.conf`

func TestOnAnUnusualServer(t *testing.T) {
	t.Parallel()
	db := ownServer(t, nearWraparound, "wal_level=logical", "autovacuum=off", "wal_writer_delay=10s", "max_slot_wal_keep_size=1MB",
		"synchronous_standby_names=absent", "synchronous_commit=local")
	db.Exec(plainTable)

	t.Run("a commit shows once it is visible, across wraparound", func(t *testing.T) {
		s := sourceIn(t, sqltest.Open(t, db.URL))
		r := s.open("", byID("t"))
		waiter, err := s.target.Connect(t.Context(), sqldb.Access{})
		require.NoError(t, err)
		defer waiter.Close()
		committed := make(chan error, 1)
		go func() { committed <- waiter.Exec(t.Context(), "SET synchronous_commit = on; INSERT INTO t VALUES (1)") }()
		const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
		s.await("SELECT 1" + waiting)
		early := r.mark(false)
		for range 100 {
			s.Exec("SELECT pg_current_xact_id()")
		}
		s.Exec("INSERT INTO t VALUES (2)")
		during := r.mark(false)
		commits := r.readTo(during)
		require.Equal(t, []string{"0+1", "0+2"}, spell(commits))
		require.Greater(t, len(commits[0].ID), len(commits[1].ID), "the ids have wrapped")
		assert.Equal(t, []string{"2"}, s.Rows("SELECT id FROM t"))
		assert.Equal(t, []bool{false, false}, sqldb.Map(commits, early.Shows))
		assert.Equal(t, []bool{false, true}, sqldb.Map(commits, during.Shows))
		s.Exec("SELECT pg_cancel_backend(pid)" + waiting)
		require.NoError(t, <-committed)
		assert.Equal(t, []bool{true, true}, sqldb.Map(commits, r.mark(true).Shows))
		assert.True(t, early.Shows(changelog.Commit{Position: r.at}))
	})

	t.Run("an exact mark covers a commit that is not flushed", func(t *testing.T) {
		s := sourceIn(t, sqltest.Open(t, db.URL), "SET synchronous_commit = off")
		r := s.open("", byID("t"))
		for id := 10; id < 20; id++ {
			s.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", id))
			require.Equal(t, []string{fmt.Sprint("0+", id)}, spell(r.readTo(r.mark(true))))
		}
	})

	t.Run("a slot that the server has invalidated is replaced", func(t *testing.T) {
		s := sourceIn(t, sqltest.Open(t, db.URL))
		r := s.open("", byID("t"))
		for range 4 {
			s.Exec("UPDATE t SET v = 'x'", "SELECT pg_switch_wal()", "CHECKPOINT")
		}
		require.Equal(t, []string{"lost"}, s.slot("wal_status"))
		require.ErrorIs(t, r.failure(), changelog.ErrReopen)
		r.requireReopen()
		r = s.open(r.at, byID("t"))
		assert.False(t, r.resumed)
		s.Exec("INSERT INTO t VALUES (3)")
		assert.Equal(t, []string{"0+3"}, r.changes())
	})
}
