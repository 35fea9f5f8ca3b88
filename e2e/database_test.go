package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// twoTables is a definition that creates two tables in db, and copies them from SQLite.
func twoTables(t *testing.T, db *sqltest.DB) (_ *project, from *sqltest.DB) {
	from = sqltest.SQLite(t)
	from.Exec(`CREATE TABLE people (code text PRIMARY KEY, name text)`, `CREATE TABLE "order lines" (id integer PRIMARY KEY, person text)`,
		`INSERT INTO people VALUES ('', 'Nobody'), ('a', 'Ann'), ('b', 'Bob')`, `INSERT INTO "order lines" VALUES (1, 'a'), (2, '')`)
	p := newProject(t, `
database:
	from: ${FROM}
	to: ${TO}
	before: tables.sql
	after: constraints.sql
	tables:
		people: {key: code}
		lines: {from: order lines, to: order lines, key: id, depends_on: people}
`, "FROM="+from.URL, "TO="+db.URL)
	lines := db.Dialect.Quote("order lines")
	p.write("tables.sql", db.Pick("CREATE DOMAIN code AS varchar(9);\n", "", "")+strings.ReplaceAll(`
		CREATE TABLE people (code CODE PRIMARY KEY, name varchar(20));
		CREATE TABLE `+lines+` (id integer PRIMARY KEY, person CODE`+db.Pick("", "", " REFERENCES people")+`);`, "CODE", db.Pick("code", "varchar(9)", "text")))
	key := "ALTER TABLE " + lines + " ADD CONSTRAINT buyer FOREIGN KEY (person) REFERENCES people (code);"
	p.write("constraints.sql", "CREATE UNIQUE INDEX by_name ON people (name);\nCREATE INDEX by_person ON "+lines+" (person);\n"+db.Pick(key, key, ""))
	return p, from
}

// objectsOf names the tables, indexes, foreign keys and domains of a database, without the indexes of primary keys.
func objectsOf(db *sqltest.DB) []string {
	return db.Rows(db.Pick(`
		SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relname NOT LIKE '%pkey'
		UNION ALL SELECT conname FROM pg_constraint WHERE contype = 'f' UNION ALL SELECT typname FROM pg_type WHERE typnamespace = 'public'::regnamespace AND typtype IN ('d', 'e')`, `
		SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()
		UNION ALL SELECT index_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND index_name <> 'PRIMARY'
		UNION ALL SELECT constraint_name FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE()`,
		`SELECT name FROM sqlite_schema WHERE sql IS NOT NULL`))
}

func twoTablesObjects(db *sqltest.DB) []string {
	return strings.Split("people,order lines,by_name,by_person"+db.Pick(",buyer,code", ",buyer", ""), ",")
}

func TestDDLIsPlannedRunAndUndone(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		p, _ := twoTables(t, db)
		assert.Contains(t, p.jetferry("check").exits(0).stdout, `a run creates table \"people\" first`)
		plan := p.jetferry("run", "--plan").exits(0).stdout
		for _, want := range []string{"CREATE TABLE people", "CREATE UNIQUE INDEX by_name", "yet to be created"} {
			assert.Contains(t, plan, want)
		}
		require.Empty(t, objectsOf(db))

		p.jetferry("run").exits(0)
		assert.ElementsMatch(t, twoTablesObjects(db), objectsOf(db))
		assert.Equal(t, []string{"1|Ann", "2|Nobody"}, db.Rows(`SELECT id, name FROM "order lines" JOIN people ON code = person ORDER BY id`))

		// The keys stay for as long as they keep a row: one that an edited row needs, and then one that someone else's does.
		db.Exec(`UPDATE "order lines" SET person = 'b' WHERE id = 1`)
		p.jetferry("rollback", "--all").exits(3).says("foreign keys stay")
		assert.Equal(t, []string{"Bob"}, db.Rows("SELECT name FROM people"))
		assert.ElementsMatch(t, twoTablesObjects(db), objectsOf(db))
		db.Exec(`INSERT INTO "order lines" VALUES (3, 'b')`)
		p.jetferry("rollback", "--all", "--force").exits(3).says("foreign keys stay")
		assert.Equal(t, []string{"3|Bob"}, db.Rows(`SELECT id, name FROM "order lines" LEFT JOIN people ON code = person`))
		assert.ElementsMatch(t, twoTablesObjects(db), objectsOf(db))

		db.Exec(`DELETE FROM "order lines"`, `INSERT INTO people VALUES ('z', 'Theirs')`, `ALTER TABLE "order lines" ADD COLUMN note text`)
		p.jetferry("rollback", "--all", "--force").exits(3).says("it still has rows")
		assert.Equal(t, []string{"z|Theirs"}, db.Rows("SELECT * FROM people"))
		assert.ElementsMatch(t, strings.Fields("people "+db.Pick("code", "", "")), objectsOf(db))

		db.Exec("DELETE FROM people")
		p.jetferry("rollback", "--all").exits(0)
		assert.Empty(t, objectsOf(db))
	})
}

func TestDDLLeavesWhatOthersMade(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE people (code text PRIMARY KEY, name text)")
	p, _ := twoTables(t, db)
	p.jetferry("run").exits(0)
	db.Exec(`ALTER TABLE "order lines" ADD COLUMN note text`)
	p.jetferry("rollback", "--all").exits(3).says("someone has added to it (column note)")
	db.Exec(`ALTER TABLE "order lines" DROP COLUMN note`, `CREATE VIEW theirs AS SELECT * FROM "order lines"`)
	p.jetferry("rollback", "--all", "--force").exits(3).says("other objects depend on it")
	db.Exec("DROP VIEW theirs")
	p.jetferry("rollback", "--all").exits(0)
	assert.Equal(t, []string{"people"}, objectsOf(db))
}

func TestDDLThatFailsOrChanges(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	p, from := twoTables(t, db)
	constraints := p.read("constraints.sql")
	p.write("constraints.sql", constraints+"\nDELETE FROM people;")
	p.jetferry("run").exits(2).says("constraints.sql:4: jetferry could not undo")
	require.Empty(t, objectsOf(db))
	p.write("constraints.sql", constraints)

	// A trial of a few rows gets its tables, and no keys.
	p.jetferry("run", "people", "--limit", "1").is(0, counts{"created": 3}, counts{"created": 1})

	from.Exec("INSERT INTO people VALUES ('c', 'Ann')")
	p.jetferry("run").exits(3).says("(Ann) is duplicated")
	from.Exec("DELETE FROM people WHERE code = 'c'")
	p.jetferry("run", "--prune").exits(0)
	assert.ElementsMatch(t, twoTablesObjects(db), objectsOf(db))

	p.write("tables.sql", "-- A comment changes nothing.\n"+strings.Replace(p.read("tables.sql"), "(code code", "(\ncode /* key */ code", 1))
	p.jetferry("run").exits(0)
	p.write("tables.sql", strings.Replace(p.read("tables.sql"), "varchar(20)", "text", 1))
	p.jetferry("run").exits(3).says("its statement has changed")
	db.Exec("ALTER TABLE people ALTER name TYPE text")
	p.jetferry("run", "schema-before", "--force").exits(0)

	// An index needs no rows, so it keeps no table from being rolled back.
	p.jetferry("rollback", "lines").is(0, counts{"deleted": 2})
	p.jetferry("rollback", "schema-before").exits(1).says("people")
	p.jetferry("rollback", "--all").exits(0)
	assert.Empty(t, objectsOf(db))
}

func TestCrashInDDL(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		p, _ := twoTables(t, db)
		tables, want := p.read("tables.sql"), twoTablesObjects(db)
		for i := range 12 {
			tables, want = tables+fmt.Sprintf("CREATE TABLE spare%d (id integer);\n", i), append(want, fmt.Sprint("spare", i))
		}
		p.write("tables.sql", tables)
		random := rand.New(rand.NewPCG(*seed, 0))
		// killMidway kills a command soon after it has brought the database to a random number of objects.
		killMidway := func(reached func(objects, aim int) bool, args ...string) {
			aim, proc := 1+random.IntN(len(want)-1), p.start("jetferry", args...)
			for !proc.exited() && !reached(len(objectsOf(db)), aim) {
				time.Sleep(time.Millisecond)
			}
			proc.signal(syscall.SIGKILL)
			proc.wait()
		}
		for range max(*crashRounds, 1) {
			killMidway(func(objects, aim int) bool { return objects >= aim }, "run")
			if random.IntN(2) == 0 {
				p.jetferry("rollback", "--all").exits(0)
				require.Empty(t, objectsOf(db))
			}
			p.jetferry("run").exits(0)
			require.ElementsMatch(t, want, objectsOf(db))
			require.Len(t, db.Rows("SELECT * FROM people"), 3)
			killMidway(func(objects, aim int) bool { return objects <= aim }, "rollback", "--all")
			p.jetferry("rollback", "--all").exits(0)
			require.Empty(t, objectsOf(db))
		}
	})
}

func TestNoTableIsCreatedWhileTheSourceCannotBeRead(t *testing.T) {
	t.Parallel()
	from, to := sqltest.SQLite(t), sqltest.SQLite(t)
	from.Exec("CREATE TABLE notes (id integer PRIMARY KEY)", "INSERT INTO notes VALUES (1)")
	p := copyOf(t, from, to)
	p.with("SOURCE_URL=sqlite:old.db", "DESTINATION_URL=sqlite:new.db").jetferry("run").exits(1).says("no table was created", "the file does not exist")
	assert.NoFileExists(t, p.path("new.db"))
	assert.Contains(t, p.text(0, "check", "--follow"), "notes would be polled")
	p.jetferry("run").exits(0)
	assert.Equal(t, []string{"1"}, to.Rows("SELECT id FROM notes"))
}
