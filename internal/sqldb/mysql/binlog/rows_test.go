package binlog_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

func TestChangedRowsAreNamedWithAnyRowImage(t *testing.T) {
	shared(t, func(_ *testing.T, db *database) {
		db.Exec("CREATE TABLE t (body text, a int, doc json, b varchar(5), PRIMARY KEY (a, b))", "CREATE TABLE other (id int)")
		f := db.follow("t:b,a")
		for _, image := range []string{"FULL", "NOBLOB", "MINIMAL"} {
			db.Exec("SET binlog_row_image = "+image, `INSERT INTO t VALUES ('x', 1, '{"n": 1}', 'p'), ('y', 2, NULL, 'q')`, "INSERT INTO other VALUES (1)")
			f.expect("0+p|1 0+q|2", image)
			db.Exec("UPDATE t SET body = 'z' WHERE a = 1")
			f.expect("0+p|1", image)
			db.Exec("UPDATE t SET a = 3 WHERE a = 2", "UPDATE t SET b = 'P' WHERE a = 1")
			f.expect("0-q|2 0+q|3 0-p|1 0+P|1", image)
			db.Exec(db.either("SET binlog_row_value_options = PARTIAL_JSON", "DO 0"), "UPDATE t SET doc = JSON_SET(doc, '$.n', 2) WHERE a = 1")
			f.expect("0+P|1", image)
			db.Exec("DELETE FROM t")
			f.expect("0-P|1 0-q|3", image)
		}
	})
}

func TestAKeyThatTheImageLacksChangesTheWholeTable(t *testing.T) {
	shared(t, func(_ *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE)", "INSERT INTO t VALUES (1, 10)")
		f := db.follow("t", "t:code")
		db.Exec("UPDATE t SET code = 11")
		f.expect("0+1 1-10 1+11")
		db.Exec("SET binlog_row_image = MINIMAL", "UPDATE t SET code = 12")
		f.expect("0+1 1*")
	})
}

func TestATransactionIsOneCommit(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		// The index adds a hidden column.
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, body text, " + db.either("INDEX ((id + 1))", "UNIQUE (body)") + ")")
		f := db.follow("t")
		db.Exec("BEGIN", "INSERT INTO t (id) VALUES (9)", "ROLLBACK",
			"BEGIN", "INSERT INTO t (id) VALUES (1)", "SAVEPOINT s", "INSERT INTO t (id) VALUES (2)", "COMMIT")
		commits := f.take()
		require.Len(t, commits, 1)
		require.Equal(t, []changelog.Change{{Key: []any{"1"}}, {Key: []any{"2"}}}, commits[0].Changes)
		require.WithinDuration(t, time.Now(), commits[0].Time, time.Hour)
	})
}

func TestOddNamesStayText(t *testing.T) {
	shared(t, func(_ *testing.T, db *database) {
		const name, quoted = "a`b'; -- ?%.é\"", "`a``b'; -- ?%.é\"`"
		db.Exec("CREATE TABLE "+quoted+" (`k``?` int PRIMARY KEY)",
			"CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES "+quoted+" (`k``?`) ON DELETE CASCADE)")
		f := db.follow(name+":k`?", db.name+".child")
		db.Exec("INSERT INTO "+quoted+" VALUES (1)", "DELETE FROM "+quoted)
		f.expect("0+1 0-1 1*")
		db.Exec("SET foreign_key_checks = 0", "TRUNCATE "+quoted)
		f.expect("0*")
	})
}

func TestCascadesChangeTheWholeChild(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE top (id int PRIMARY KEY, code int UNIQUE, note int)",
			"CREATE TABLE middle (id int PRIMARY KEY, top int, FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE)",
			"CREATE TABLE cleared (id int PRIMARY KEY, middle int, FOREIGN KEY (middle) REFERENCES middle (id) ON DELETE SET NULL)",
			"CREATE TABLE moved (id int PRIMARY KEY, code int, FOREIGN KEY (code) REFERENCES top (code) ON UPDATE CASCADE)",
			"CREATE TABLE strict (id int PRIMARY KEY, top int, FOREIGN KEY (top) REFERENCES top (id))",
			"CREATE TABLE tree (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE)")
		f := db.follow("cleared", "moved", "strict", "tree")
		for _, image := range []string{"FULL", "MINIMAL"} {
			db.Exec("SET binlog_row_image = "+image, "INSERT INTO top VALUES (1, 1, 1)", "INSERT INTO middle VALUES (1, 1)", "UPDATE top SET note = 2")
			f.expect("")
			db.Exec("UPDATE top SET code = 2")
			f.expect("1*")
			db.Exec("REPLACE INTO top VALUES (1, 2, 3)")
			f.expect("0*")
			db.Exec("DELETE FROM top")
			f.expect("0*")
			db.Exec("INSERT INTO tree VALUES (1, NULL), (2, 1)", "DELETE FROM tree WHERE id = 1")
			f.expect("3+1 3+2 3*")
		}
		require.Equal(t, []changelog.Finding{{Warning: true, Message: fmt.Sprintf(
			"the binary log leaves out what foreign keys cascade to `%s`.`moved`, so it is scanned after each such change of `%[1]s`.`top`", db.name)}},
			db.check("moved", "strict"))
	})
}

// count selects the numbers from 0 as n.
func count(limit int) string {
	const digit = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6)"
	return fmt.Sprintf("(SELECT a.d + 7*b.d + 49*c.d + 343*d.d + 2401*e.d + 16807*f.d n FROM %s a, %[1]s b, %[1]s c, %[1]s d, %[1]s e, %[1]s f) numbers WHERE n < %d", digit, limit)
}

func TestAHugeTransactionChangesTheWholeTable(t *testing.T) {
	shared(t, func(_ *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE small (id int PRIMARY KEY)")
		f := db.follow("t", "small")
		db.Exec("BEGIN", "INSERT INTO t SELECT n FROM "+count(changelog.MaxKeys+1), "INSERT INTO small VALUES (1)", "COMMIT")
		f.expect("0* 1+1")
	})
}

func TestCompressedTransactions(t *testing.T) {
	alone(t, func(_ *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, body longtext)")
		f := db.follow("t")
		if db.mariaDB {
			db.setGlobal("log_bin_compress", "ON")
		} else {
			db.Exec("SET binlog_transaction_compression = ON")
		}
		db.Exec("INSERT INTO t VALUES (1, REPEAT('a', 1000)), (2, '')", "UPDATE t SET id = 3 WHERE id = 1", "DELETE FROM t WHERE id = 3")
		f.expect("0+1 0+2 0-1 0+3 0-3")
		db.Exec(fmt.Sprintf("TRUNCATE /* %0300d */ t", 0))
		f.expect("0*")
	})
}

func TestAHugeCompressedTransactionIsNotUnpacked(t *testing.T) {
	alone(t, func(t *testing.T, db *database) {
		if db.mariaDB {
			return // It compresses each event by itself.
		}
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, body longtext, n int)", "INSERT INTO t VALUES (0, REPEAT('a', 1 << 20), 0)")
		f := db.open("", "t")
		db.Exec("SET binlog_transaction_compression = ON", "BEGIN")
		for range 20 {
			db.Exec("UPDATE t SET n = n + 1")
		}
		db.Exec("COMMIT", "INSERT INTO t (id) VALUES (1)")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f.read().expect("0* 0+1")
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(20<<20), "it is 40 MiB")
	})
}
