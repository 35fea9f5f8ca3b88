package binlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

func TestFollowersResumeSideBySide(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (0)")
		first, late := db.follow("t"), db.open("", "t")
		require.False(t, first.resumed)
		db.Exec("INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)", "FLUSH BINARY LOGS", "INSERT INTO t VALUES (3)")
		commits := first.take()
		require.Len(t, commits, 3)
		second, third := db.resume(commits[0].Position, "t"), db.resume(commits[2].Position, "t")
		late.read().expect("0+1 0+2 0+3")
		second.expect("0+2 0+3")
		third.expect("")
		db.Exec("INSERT INTO t VALUES (4)")
		for _, f := range []*follower{first, second, third, late} {
			f.expect("0+4")
		}
	})
}

func TestAPositionThatIsNotThisServersIsNotResumed(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		at := strings.Fields(string(db.open("", "t").at))
		for _, from := range []string{"0/16B3748", "x" + strings.Join(at, " "), at[0] + " 999999999 " + at[2], at[0] + " 9999999999 " + at[2], at[0] + " 4 other.000001"} {
			require.False(t, db.open(changelog.Position(from), "t").resumed, from)
		}
	})
}

func (db *database) logFile() string {
	name, _, _ := strings.Cut(db.Rows(db.either("SHOW BINARY LOG STATUS", "SHOW MASTER STATUS"))[0], "|")
	return name
}

func TestAPurgedLogIsNoticed(t *testing.T) {
	alone(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		f := db.open("", "t")
		db.Exec("INSERT INTO t VALUES (1)", "FLUSH BINARY LOGS")
		// The server keeps a file for as long as it needs it.
		require.Eventually(t, func() bool {
			db.Exec(fmt.Sprintf("PURGE BINARY LOGS TO '%s'", db.logFile()), "FLUSH ENGINE LOGS")
			return len(db.Rows("SHOW BINARY LOGS")) == 1
		}, patience, 10*tick)
		require.ErrorIs(t, f.read().failure(), changelog.ErrReopen)
		again := db.open(f.position(), "t")
		require.False(t, again.resumed)
		db.Exec("INSERT INTO t VALUES (2)")
		again.read().expect("0+2")
	})
}

func TestAResetLogIsNoticed(t *testing.T) {
	alone(t, func(t *testing.T, db *database) {
		reset := db.either("RESET BINARY LOGS AND GTIDS", "RESET MASTER")
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)", reset, "INSERT INTO t VALUES (1)")
		unread, reading := db.open("", "t"), db.follow("t")
		db.Exec("INSERT INTO t VALUES (2)")
		require.Eventually(t, func() bool { return reading.position() != unread.position() }, patience, tick)
		// The new file has the name of the old one, and commits at the same offsets.
		for second := db.Rows("SELECT SYSDATE()")[0]; second == db.Rows("SELECT SYSDATE()")[0]; {
			db.Exec("DO SLEEP(0.02)")
		}
		db.Exec(reset, "INSERT INTO t VALUES (3)")
		if !db.mariaDB {
			_, err := reading.Mark(t.Context(), false)
			require.ErrorIs(t, err, changelog.ErrReopen)
		}
		db.Exec("INSERT INTO t VALUES (4)", "INSERT INTO t VALUES (5)")
		require.ErrorIs(t, unread.read().failure(), changelog.ErrReopen)
		require.ErrorIs(t, reading.failure(), changelog.ErrReopen)
		require.False(t, db.open(unread.position(), "t").resumed)
	})
}
