package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

const shopsDefinition = `
database:
	from: ${FROM}
	to: ${TO}
	tables:
		store: {to: The Store, key: id, checks: "${STORE}"}
		staff: {key: id, depends_on: store, checks: "${STAFF}"}
`

// shops copies stores and their staff into db. Each store has a manager, and each of the staff has a store and a boss, who comes later.
// Staff 2n-1 manages store n, and has staff 2n as a boss. The table rental is someone else's.
func shops(t *testing.T, db *sqltest.DB, stores int, onDelete string) (_ *project, from *sqltest.DB) {
	from = sqltest.SQLite(t)
	from.Exec(fmt.Sprintf(`CREATE TABLE store AS WITH RECURSIVE n(id) AS (SELECT 1 UNION SELECT id + 1 FROM n WHERE id < %d) SELECT id, 2 * id - 1 manager FROM n`, stores),
		`CREATE TABLE staff AS SELECT 2 * id - 1 id, id store, 2 * id boss, 'a' name FROM store UNION ALL SELECT 2 * id, id, 2 * id, 'b' FROM store`)
	refers := func(name, column, parent string) string {
		return fmt.Sprintf(`CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (id) ON DELETE %s`, name, column, parent, onDelete)
	}
	managed := refers("managed", "manager", "staff")
	db.Exec(`CREATE TABLE "The Store" (id integer PRIMARY KEY, manager integer NOT NULL`+db.Pick("", "", ", "+managed)+`)`,
		`CREATE TABLE staff (id integer PRIMARY KEY, store integer NOT NULL, boss integer NOT NULL, name text, `+
			refers("works", "store", `"The Store"`)+", "+refers("reports", "boss", "staff")+")",
		`CREATE TABLE rental (id integer PRIMARY KEY, staff integer, `+refers("served", "staff", "staff")+")",
		db.Pick(`ALTER TABLE "The Store" ADD `+managed, `ALTER TABLE "The Store" ADD `+managed, "SELECT 1"))
	return newProject(t, shopsDefinition, "FROM="+from.URL, "TO="+db.URL, "STORE=after", "STAFF=after"), from
}

// shopRows gives the ids of the stores and, after a slash, of the staff.
func shopRows(db *sqltest.DB) string {
	return strings.Join(db.Rows(`SELECT id FROM "The Store" ORDER BY id`), " ") + "/" + strings.Join(db.Rows("SELECT id FROM staff ORDER BY id"), " ")
}

func TestACycleOfKeysLoadsAndIsUndone(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		p, from := shops(t, db, 4, "CASCADE")
		p.with("STORE=during", "STAFF=during").jetferry("run").exits(1).says("store, staff: NOT NULL foreign keys form a cycle", "checks: after")

		// This is what a run leaves that is killed between the two. The next writes nothing, and still validates.
		p.jetferry("run", "store").is(3, counts{"created": 4})
		broken := p.jetferry("run", "store").is(3, counts{"unchanged": 4}).says("4 rows of", "such as manager = 1")
		assert.Contains(t, broken.stdout, `"broken_keys":[{"name":"`+db.Pick("managed", "managed", "The Store(manager)"))
		p.jetferry("run").is(0, counts{"unchanged": 4}, counts{"created": 8})

		// Half a cycle stays, in a rollback and in a prune.
		p.jetferry("rollback", "staff").is(3, counts{"failed": 8})
		from.Exec("DELETE FROM staff WHERE id = 1")
		p.jetferry("run", "--prune").exits(3).says("refer to it")
		require.Equal(t, "1 2 3 4/1 2 3 4 5 6 7 8", shopRows(db))

		// A row of someone else, and an edit, each keep what they need.
		db.Exec("INSERT INTO rental VALUES (1, 4)", "UPDATE staff SET name = 'edited' WHERE id = 5")
		assert.NotContains(t, p.jetferry("rollback", "--all").is(3, counts{"deleted": 4, "failed": 4}, counts{"deleted": 2, "failed": 2}).stdout, "broken_keys")
		require.Equal(t, "2 3/3 4 5 6", shopRows(db))
		require.Equal(t, []string{"1|4"}, db.Rows("SELECT * FROM rental"))

		// One table with the setting is enough, and goes first.
		db.Exec("DELETE FROM rental")
		p.with("STAFF=during").jetferry("rollback", "store", "staff", "--force").is(0, counts{"deleted": 2}, counts{"deleted": 4})
		assert.Equal(t, "/", shopRows(db))
	})
}

func TestACycleIsNamedOnlyWhereItCannotLoad(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	after, from := shops(t, db, 1, "NO ACTION")
	p := after.with("STORE=during", "STAFF=during")
	assert.Contains(t, p.jetferry("check").exits(1).stdout, "form a cycle")
	p.jetferry("run", "--plan").exits(1).says(`"The Store" (manager) refers to "staff"`, `"staff" (store) refers to "The Store"`)
	after.start("discoverer", "store", "--no-wait").wait().exits(2).says("--no-wait cannot queue store")

	db.Exec("PRAGMA foreign_keys = OFF", `INSERT INTO "The Store" VALUES (1, 2)`, "INSERT INTO staff VALUES (2, 1, 2, 'b')")
	from.Exec("UPDATE store SET manager = 2")
	p.jetferry("run").exits(0)
	p.jetferry("rollback", "--all").exits(0)

	// The undo points the store away from the new manager, who can then go. Their migration comes first.
	from.Exec("UPDATE store SET manager = 1")
	after.jetferry("run").exits(0)
	after.jetferry("rollback", "--all").exits(0)
	assert.Equal(t, []string{"1|2"}, db.Rows(`SELECT * FROM "The Store"`))
	assert.Equal(t, "1/2", shopRows(db))

	db.Exec("DELETE FROM staff", `DELETE FROM "The Store"`)
	from.Exec("DELETE FROM staff", "DELETE FROM store")
	p.jetferry("run").exits(0)
}

func TestATableWithNoKeyIsValidatedToo(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	p, from := shops(t, db, 1, "CASCADE")
	from.Exec("CREATE TABLE shifts AS SELECT 2 staff UNION ALL SELECT 2 UNION ALL SELECT 9")
	db.Exec("CREATE TABLE shifts (staff integer REFERENCES staff)")
	// It comes first and depends on nothing, so only its key has it rolled back before the staff.
	p.define(strings.Replace(shopsDefinition, "tables:", "tables:\n\t\tshifts: {keyless: true, checks: \"${STAFF}\"}", 1))
	p.jetferry("check").exits(0)
	p.jetferry("run").exits(3).says(`1 row of "shifts" refers to no row of "staff", such as staff = 9`)
	p.jetferry("rollback", "--all").exits(0)
	assert.Equal(t, "/", shopRows(db))
}

func TestDependentsOfAMigrationThatFailedWholeDoNotStart(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	p, from := shops(t, db, 2, "RESTRICT")
	from.Exec("UPDATE store SET manager = NULL")
	assert.Contains(t, p.jetferry("check").exits(1).stdout, `2 of 2 records would fail; the first: column \"manager\" is null`)
	for _, args := range [][]string{{"run"}, {"run", "--prune"}} {
		p.jetferry(args...).is(1, counts{"failed": 2}).says("every item of store has failed", "did not start: staff")
	}
	from.Exec("UPDATE store SET manager = 1 WHERE id = 1")
	p.jetferry("run").is(3, counts{"created": 1, "failed": 1}, counts{"created": 4}).says("2 rows of", "such as store = 2")
}
