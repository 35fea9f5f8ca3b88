package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func keylessProject(t *testing.T, from, to *sqltest.DB, more, entry string) *project {
	return newProject(t, "database:\n\tfrom: ${FROM}\n\tto: ${TO}\n"+more+"\ttables:\n\t\tlog: {keyless: true, "+entry+"}\n", "FROM="+from.URL, "TO="+to.URL)
}

func sortedRows(db *sqltest.DB, query string) []string {
	return slices.Sorted(slices.Values(db.Rows(query)))
}

func TestAKeylessTableArrivesWithItsDuplicates(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec(`CREATE TABLE "old log" ("a b" varchar(9), n integer)`,
			`INSERT INTO "old log" VALUES ('a', 1), ('a', 1), ('a', 1), ('A', 1), ('a ', 1), ('', 1), (NULL, 1), (NULL, NULL), (NULL, NULL)`)
		p := keylessProject(t, db, db, "\tbefore: tables.sql\n", "from: old log")
		p.write("tables.sql", "CREATE TABLE log ("+db.Dialect.Quote("a b")+" varchar(9), n integer);")
		requireEqual := func() {
			t.Helper()
			require.Equal(t, sortedRows(db, `SELECT * FROM "old log"`), sortedRows(db, "SELECT * FROM log"))
		}
		p.jetferry("check").exits(0)
		p.jetferry("run", "--plan").is(0, counts{"created": 1}, counts{"read": 6, "created": 6})
		p.jetferry("run").is(0, counts{"created": 1}, counts{"read": 6, "created": 6})
		requireEqual()
		p.jetferry("run").is(0, counts{"unchanged": 1}, counts{"unchanged": 6})

		db.Exec(`DELETE FROM "old log" WHERE n IS NULL`, `INSERT INTO "old log" VALUES (NULL, NULL), ('A', 1), ('A', 1)`, `UPDATE "old log" SET n = 2 WHERE "a b" IS NULL AND n = 1`)
		p.jetferry("run", "--prune").is(0, counts{"unchanged": 1}, counts{"created": 1, "updated": 2, "unchanged": 3, "orphaned": 1, "pruned": 1})
		requireEqual()
		p.jetferry("verify", "log").is(0, counts{"matching": 6})
		p.jetferry("compare", "log").is(0, counts{"equal": 6})

		db.Exec("INSERT INTO log VALUES ('A', 1), ('x', 7), ('x', 7)")
		p.jetferry("compare", "log").is(3, counts{"equal": 5, "different": 1, "extra": 1})
		db.Exec("DELETE FROM log WHERE n = 7")
		p.jetferry("verify", "log").is(3, counts{"changed": 1, "matching": 5})
		p.jetferry("rollback", "--all").exits(3).says("edited at the destination (copies)")
		assert.Equal(t, slices.Repeat([]string{"A|1"}, 4), db.Rows("SELECT * FROM log"))
		p.jetferry("rollback", "--all", "--force").exits(0)
		assert.Equal(t, []string{"old log"}, objectsOf(db))
	})
}

func TestAKeylessTableKeepsTheRowsOfOthers(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		from := sqltest.SQLite(t)
		from.Exec("CREATE TABLE log (name text, secret integer)",
			"INSERT INTO log VALUES ('a', 1), ('A', 2), ('a', 3), ('a', -1), ('b', 1), ('b', 1), ('c', 1), ('d', 1)")
		db.Exec("CREATE TABLE log (name varchar(9), note varchar(9))",
			"INSERT INTO log VALUES ('a', NULL), ('b', NULL), ('b', NULL), ('b', NULL), ('c', 'theirs'), ('D', NULL)")
		const all = "SELECT * FROM log"
		before := sortedRows(db, all)
		p := keylessProject(t, from, db, "", `where: '.secret > 0', map: 'del(.secret) | .name |= ascii_downcase # a comment'`)
		p.jetferry("check").exits(0)
		p.jetferry("run").is(0, counts{"created": 2, "updated": 2, "skipped": 1})
		want := strings.Fields("D|NULL a|NULL a|NULL a|NULL b|NULL b|NULL b|NULL c|NULL c|theirs d|NULL")
		require.Equal(t, want, sortedRows(db, all))

		from.Exec("DELETE FROM log WHERE rowid = 5")
		p.jetferry("run").is(0, counts{"updated": 1, "unchanged": 3, "skipped": 1})
		require.Equal(t, want, sortedRows(db, all))
		p.jetferry("rollback", "--all").exits(0)
		assert.Equal(t, before, sortedRows(db, all))
	})
}

func TestAKillDoesNotForgetTheKeylessRowsOfOthers(t *testing.T) {
	t.Parallel()
	from, db := sqltest.SQLite(t), sqltest.SQLite(t)
	from.Exec("CREATE TABLE log AS VALUES (1), (1), (1)")
	db.Exec("CREATE TABLE log AS VALUES (1), (1)")
	p := keylessProject(t, from, db, "", "")
	// A reader holds up the commit, which comes after the intent.
	db.Exec("BEGIN", "SELECT * FROM log")
	run := p.start("jetferry", "run")
	await(t, "the intent", func() bool { return strings.Contains(p.jetferry("items", "log").stdout, "pending") })
	run.kill()
	db.Exec("ROLLBACK")
	p.jetferry("run").exits(0)
	from.Exec("DELETE FROM log WHERE rowid > 1")
	p.jetferry("run").exits(0)
	assert.Len(t, db.Dump("log"), 2)
}

func TestAProcessorCountsKeylessRowsInEachRun(t *testing.T) {
	t.Parallel()
	from, db := sqltest.SQLite(t), sqltest.SQLite(t)
	from.Exec("CREATE TABLE log AS VALUES (1)")
	db.Exec("CREATE TABLE log (column1)")
	p := keylessProject(t, from, db, "", "")
	p.onNATS()
	p.serve("processor")
	p.discoverer().wait().is(0, counts{"created": 1})
	from.Exec("INSERT INTO log VALUES (2)")
	db.Exec("INSERT INTO log VALUES (2)")
	p.discoverer().wait().is(0, counts{"unchanged": 1, "updated": 1})
	assert.Equal(t, from.Dump("log"), db.Dump("log"))
}

func TestCrashInAKeylessTable(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		const rows, all = 9000, "SELECT * FROM log"
		from := sqltest.SQLite(t)
		from.Exec("CREATE TABLE log (n integer, name text)", fmt.Sprintf(`
			WITH RECURSIVE i(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM i WHERE n < %d) INSERT INTO log SELECT n %% 6000, nullif(n %% 3, 0) FROM i`, rows))
		db.Exec("CREATE TABLE log (n integer, name varchar(9))", "INSERT INTO log VALUES (1, '1'), (1, 'theirs'), (2999, '2')")
		before := sortedRows(db, all)
		p := keylessProject(t, from, db, "", "")
		random := rand.New(rand.NewPCG(*seed, 0))
		// finish kills a command as soon as it has changed the table, or at a random moment before, and then runs it to its end.
		finish := func(args ...string) {
			for range max(*crashRounds, 1) {
				start, proc := db.Rows("SELECT count(*) FROM log"), p.start("jetferry", args...)
				for tries := random.IntN(400); tries > 0 && !proc.exited() && slices.Equal(start, db.Rows("SELECT count(*) FROM log")); tries-- {
					time.Sleep(time.Millisecond)
				}
				proc.signal(syscall.SIGKILL)
				proc.wait()
			}
			p.jetferry(args...).exits(0)
		}
		finish("run")
		require.Equal(t, sortedRows(from, all+" UNION ALL SELECT 1, 'theirs'"), sortedRows(db, all))
		finish("rollback", "--all")
		require.Equal(t, before, sortedRows(db, all))
	})
}
