package binlog_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestMarksAreReachedOnAnIdleServer(t *testing.T) {
	alone(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		f := db.follow("t")
		f.expect("")
		before := f.position()
		db.Exec("FLUSH BINARY LOGS")
		require.False(t, f.mark().Reached(before))
		f.expect("")
		db.Exec("INSERT INTO t VALUES (1)", "FLUSH BINARY LOGS", "FLUSH BINARY LOGS", "CREATE TABLE other (id int)", "INSERT INTO other VALUES (1)")
		f.expect("0+1")
	})
}

func TestALoggedCommitIsNotShownUntilItIsVisible(t *testing.T) {
	alone(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		// A commit is then logged, and waits for a replica that never answers.
		semisync := db.either("rpl_semi_sync_source", "rpl_semi_sync_master")
		if !db.mariaDB {
			db.Exec("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
			t.Cleanup(func() { db.Exec("UNINSTALL PLUGIN rpl_semi_sync_source") })
		}
		db.setGlobal(semisync+"_wait_point", "AFTER_SYNC")
		db.setGlobal(semisync+"_timeout", "60000")
		db.setGlobal(semisync+"_enabled", "OFF")
		holdCommit(t, db, semisync+"_enabled")
		if !db.mariaDB {
			db.setGlobal("enforce_gtid_consistency", "ON")
			db.Exec("SET GLOBAL gtid_mode = OFF_PERMISSIVE", "SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = ON")
			defer db.Exec("SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = OFF_PERMISSIVE", "SET GLOBAL gtid_mode = OFF")
			holdCommit(t, db, semisync+"_enabled")
		}
	})
}

func holdCommit(t *testing.T, db *database, hold string) {
	db.Exec("DELETE FROM t")
	f, writer := db.follow("t"), db.connect()
	db.Exec("INSERT INTO t VALUES (1)", "SET GLOBAL "+hold+" = ON")
	var writing sync.WaitGroup
	writing.Go(func() { assert.NoError(t, writer.Exec(t.Context(), "INSERT INTO t VALUES (2)")) })
	release := func() { db.Exec("SET GLOBAL " + hold + " = OFF"); writing.Wait() }
	defer release()
	var commits []changelog.Commit
	for len(commits) < 2 && !t.Failed() {
		commits = append(commits, f.take()...)
	}
	held := f.mark()
	require.Equal(t, []string{"1"}, db.Rows("SELECT id FROM t"))
	require.True(t, held.Shows(commits[0]))
	require.False(t, held.Shows(commits[1]))

	if db.mariaDB {
		late := db.follow("t")
		release()
		late.expect("0+2")
	} else {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		_, err := dialects.LogOf(db.target()).Open(ctx, "test", wanted("t"), "")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		release()
	}
	require.False(t, held.Shows(commits[1]))
	require.True(t, f.mark().Shows(commits[1]))
}

// Each writer inserts its rows in order, so one number tells which of them a snapshot has.
func TestMarksHoldOnAServerThatIsAlwaysCommitting(t *testing.T) {
	alone(t, func(t *testing.T, db *database) {
		const writers = 6
		db.Exec("CREATE TABLE t (writer int, n int, PRIMARY KEY (writer, n))")
		db.setGlobal(db.either("binlog_group_commit_sync_delay", "binlog_commit_wait_usec"), "2000")
		ctx, stop := context.WithCancel(t.Context())
		var writing sync.WaitGroup
		defer writing.Wait()
		defer stop()
		for writer := range writers {
			conn := db.connect()
			writing.Go(func() {
				for n := 1; ctx.Err() == nil; n++ {
					assert.NoError(t, conn.Exec(t.Context(), fmt.Sprintf("INSERT INTO t VALUES (%d, %d)", writer, n)))
				}
			})
		}
		snapshot := func() map[string]int {
			last := map[string]int{}
			for _, line := range db.Rows("SELECT writer, MAX(n) FROM t GROUP BY writer") {
				var n int
				_, err := fmt.Sscan(line[2:], &n)
				require.NoError(t, err)
				last[line[:1]] = n
			}
			return last
		}
		f := db.follow("t:writer,n")
		// known has the rows that the first copy or the log has given.
		known := snapshot()
		var waiting []changelog.Commit
		for shown := 0; shown < 500; {
			before, visible := f.mark(), snapshot()
			commits := f.take()
			row := func(commit changelog.Commit) (string, int) {
				key := sqldb.TextRow(sqldb.Map(commit.Changes[0].Key, sqldb.CellText))
				return key[0], key.Int(1)
			}
			for _, commit := range commits {
				writer, n := row(commit)
				require.LessOrEqual(t, n, known[writer]+1, "a row is lost")
				known[writer] = max(n, known[writer])
			}
			for writer, n := range visible {
				require.LessOrEqual(t, n, known[writer], "the mark was reached too soon")
			}
			for waiting = append(waiting, commits...); len(waiting) > 0 && before.Shows(waiting[0]); waiting = waiting[1:] {
				writer, n := row(waiting[0])
				require.LessOrEqual(t, n, visible[writer], "the mark shows a row that the snapshot lacks")
				shown++
			}
		}
	})
}

// No test can pause an XA COMMIT, but XA RECOVER lists a transaction that is prepared again in the same way.
func TestMariaDBDoesNotShowAnXACommitThatItStillLists(t *testing.T) {
	db := &database{DB: sqltest.LoggedMariaDB(t), t: t, mariaDB: true}
	db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
	f := db.follow("t")
	const xid = "'Zé', 'j', 7"
	prepare := []string{"XA START " + xid, "INSERT INTO t SELECT COUNT(*) FROM t", "XA END " + xid, "XA PREPARE " + xid}
	db.Exec(slices.Concat(prepare, []string{"XA COMMIT " + xid}, prepare)...)
	commit := f.take()[0]
	assert.False(t, f.mark().Shows(commit))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := dialects.LogOf(db.target()).Open(ctx, "test", wanted("t"), "")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	db.Exec("XA ROLLBACK " + xid)
	assert.True(t, f.mark().Shows(commit))
}
