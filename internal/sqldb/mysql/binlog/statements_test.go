package binlog_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

func TestTruncateChangesItsTable(t *testing.T) {
	shared(t, func(_ *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE t2 (id int PRIMARY KEY)")
		f := db.follow("t", "t2")
		db.Exec("/* tidy */ truncate table t", "ANALYZE TABLE t", "CREATE TABLE t3 (id int)", "DROP TABLE t3")
		f.expect("0*")
		db.Exec("USE mysql", "TRUNCATE "+db.name+".t2")
		f.expect("1*")
	})
}

func TestALoggedStatementChangesEveryTable(t *testing.T) {
	alone(t, func(_ *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE other (id int AUTO_INCREMENT PRIMARY KEY)",
			"CREATE TRIGGER copy AFTER INSERT ON other FOR EACH ROW INSERT INTO t VALUES (NEW.id)")
		f := db.follow("t")
		db.Exec("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", "SET binlog_format = STATEMENT", "INSERT INTO other VALUES (NULL)")
		f.expect("0*")
	})
}

func TestXAChangesComeWithTheirCommit(t *testing.T) {
	alone(t, func(_ *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		f := db.follow("t")
		db.Exec("XA START 'a'", "INSERT INTO t VALUES (1)", "XA END 'a'", "XA COMMIT 'a' ONE PHASE")
		f.expect("0+1")
		db.Exec("XA START 'a'", "INSERT INTO t VALUES (2)", "XA END 'a'", "XA PREPARE 'a'", "XA ROLLBACK 'a'",
			"XA START 'a b', 'c', 7", "INSERT INTO t VALUES (3)", "XA END 'a b', 'c', 7", "XA PREPARE 'a b', 'c', 7")
		f.expect("")
		resumed := db.resume(f.position(), "t")
		db.Exec("XA COMMIT 'a b', 'c', 7")
		f.expect("0+3")
		resumed.expect("0*")
	})
}

func TestARedefinedTableIsReadAgain(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (a int NOT NULL, id int PRIMARY KEY)", "CREATE TABLE twin LIKE t", "CREATE TABLE calm LIKE t")
		for _, statement := range []string{"ALTER TABLE t MODIFY a int NOT NULL AFTER id", "RENAME TABLE t TO old, twin TO t", "/*!50000 ALTER TABLE t FORCE */"} {
			f := db.follow("t", "calm")
			db.Exec(statement)
			require.ErrorIs(t, f.failure(), changelog.ErrReopen, statement)
			f = db.resume(f.position(), "t", "calm")
			db.Exec("INSERT INTO t (id, a) VALUES (1, 2)", "DELETE FROM t")
			f.expect("0* 0+1 0-1", statement)
		}

		f := db.follow("t")
		db.Exec("DROP TABLE t")
		require.ErrorIs(t, f.failure(), changelog.ErrReopen)
		f = db.resume(f.position(), "t")
		require.Contains(t, f.Coverage()[0].Unlogged, "does not exist")
		db.Exec("CREATE TABLE t LIKE calm")
		require.ErrorIs(t, f.failure(), changelog.ErrReopen)

		f = db.follow("t")
		db.Exec("DROP DATABASE " + db.name)
		require.ErrorIs(t, f.failure(), changelog.ErrReopen)
	})
}

func TestAnAlterThatIsNotLoggedChangesTheShape(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		f := db.follow("t")
		require.Equal(t, f.Coverage()[0].Shape, db.open("", "t").Coverage()[0].Shape)
		db.Exec("SET sql_log_bin = 0", "ALTER TABLE t ADD a int DEFAULT 5 FIRST", "SET sql_log_bin = 1", "INSERT INTO t (id) VALUES (1)")
		require.ErrorIs(t, f.failure(), changelog.ErrReopen)
		require.Empty(t, f.commits)
		resumed := db.resume(f.position(), "t")
		require.NotEqual(t, f.Coverage()[0].Shape, resumed.Coverage()[0].Shape)
		resumed.expect("0+1")
	})
}
