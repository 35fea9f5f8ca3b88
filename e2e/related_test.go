package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// twoIntoOne has b depend on a, and both write one table.
func twoIntoOne(t *testing.T, db *sqltest.DB, a, b string) *project {
	return newProject(t, fmt.Sprintf(`migrations:
	a:
		source: {file: {path: a.jsonl}}
		identity: .id
		destinations: {db: {map: '%s', sql: {url: "${DB}", table: t}}}
	b:
		depends_on: [a]
		source: {file: {path: b.jsonl}}
		identity: .id
		destinations: {db: {map: '%s', sql: {url: "${DB}", table: t}}}`, a, b), "DB="+db.URL)
}

func TestADependentMayRewriteItsParentsField(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, name text, price int)")
	p := twoIntoOne(t, db, "{id, name, price}", "{id, price}")
	p.lines("a", numbered(4, func(i int) string { return fmt.Sprintf(`{"id":%d,"name":"n%d","price":%d}`, i, i, i) })...)
	p.lines("b", numbered(4, func(i int) string { return fmt.Sprintf(`{"id":%d,"price":%d}`, i, i*10) })...)
	p.jetferry("run").exits(0)
	p.jetferry("run").exits(0)
}

func TestADependentAdoptsItsParentsNewRow(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, name text, price int)")
	p := twoIntoOne(t, db, "{id, name}", "{id, price}")
	p.lines("a", `{"id":1,"name":"a"}`)
	p.lines("b", `{"id":1,"price":1}`, `{"id":2,"price":2}`)
	p.jetferry("run").exits(0)
	p.lines("a", `{"id":1,"name":"a"}`, `{"id":3,"name":"c"}`)
	p.lines("b", `{"id":1,"price":1}`, `{"id":2,"price":2}`, `{"id":3,"price":3}`)
	p.jetferry("run").exits(0)
	assert.Equal(t, []string{"3"}, db.Rows("SELECT price FROM t WHERE name = 'c'"))
}

func TestARecordThatADependentWroteCanMove(t *testing.T) {
	t.Parallel()
	for name, column := range map[string]string{"empty": "price int", "default": "price int DEFAULT 5"} {
		t.Run(name, func(t *testing.T) {
			db := sqltest.SQLite(t)
			db.Exec("CREATE TABLE t (id text PRIMARY KEY, name text, " + column + ")")
			p := twoIntoOne(t, db, "{id: .code, name}", `{id: ref("a"; .id), price}`)
			p.lines("a", `{"id":1,"code":"x","name":"a"}`, `{"id":2,"code":"k","name":"b"}`)
			p.lines("b", `{"id":1,"price":1}`, `{"id":2,"price":2}`)
			p.jetferry("run").exits(0)
			p.lines("a", `{"id":1,"code":"y","name":"a"}`, `{"id":2,"code":"k","name":"b"}`)
			p.jetferry("run").exits(0)
			assert.Equal(t, []string{"k|2", "y|1"}, db.Rows("SELECT id, price FROM t ORDER BY 1"))
			p.jetferry("rollback", "a", "b").exits(0)
			assert.Empty(t, db.Dump("t"))
		})
	}
}

func TestDependentsWaitForTheRepairOfAReusedKey(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--full", "--prune"} {
		t.Run(flag, func(t *testing.T) {
			db := sqltest.SQLite(t)
			db.Exec("CREATE TABLE authors (id INTEGER PRIMARY KEY, name text)", "CREATE TABLE books (id INTEGER PRIMARY KEY, title text, author int)")
			p := intoTables(t, db, "books", `{title, author: ref("authors"; .author)}`, "authors", "{name}")
			p.lines("authors", `{"id":"a","name":"Ann"}`, `{"id":"b","name":"Bo"}`)
			p.lines("books", `{"id":1,"title":"by Ann","author":"a"}`)
			p.jetferry("run").exits(0)
			db.Exec("DELETE FROM authors WHERE name = 'Bo'")
			p.lines("authors", `{"id":"a","name":"Ann"}`, `{"id":"b","name":"Bo"}`, `{"id":"c","name":"Cy"}`)
			p.lines("books", `{"id":1,"title":"by Ann","author":"a"}`, `{"id":2,"title":"by Bo","author":"b"}`)
			p.jetferry("run", flag).exits(0)
			assert.Equal(t, []string{"by Ann|Ann", "by Bo|Bo"}, db.Rows("SELECT title, name FROM books JOIN authors ON authors.id = author ORDER BY 1"))
		})
	}
}

func TestForceSparesARivalsRowUnderAReusedKey(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, name text)")
	p := newProject(t, `migrations:
	a:
		source: {file: {path: a.jsonl}}
		identity: .id
		destinations: {db: {map: '{name}', sql: {url: "${DB}", table: t, generated: true}}}
	b:
		source: {file: {path: b.jsonl}}
		identity: .id
		destinations: {db: {map: '{name}', sql: {url: "${DB}", table: t, generated: true}}}`, "DB="+db.URL)
	p.lines("a", `{"id":1,"name":"a1"}`, `{"id":2,"name":"a2"}`)
	p.lines("b", `{"id":1,"name":"b1"}`)
	p.jetferry("run", "a").exits(0)
	db.Exec("DELETE FROM t WHERE name = 'a2'")
	p.jetferry("run", "b").exits(0)
	p.jetferry("verify", "a").exits(3)
	p.jetferry("run", "a", "--update", "--force").exits(0)
	assert.Equal(t, []string{"a1", "a2", "b1"}, db.Rows("SELECT name FROM t ORDER BY 1"))
}

func TestACycleThatStaysKeepsItsReferences(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE staff (id INTEGER PRIMARY KEY, name text, up int REFERENCES staff (id), note text)")
	p := intoTables(t, db, "staff", `{name: .id, up: ref("staff"; .up)}`)
	p.lines("staff", `{"id":"a","up":"b"}`, `{"id":"b","up":"a"}`)
	p.jetferry("run").exits(0)
	db.Exec("UPDATE staff SET note = 'theirs'")
	before := db.Dump("staff")
	p.jetferry("rollback", "staff").is(3, counts{"failed": 2})
	assert.Equal(t, before, db.Dump("staff"))
}

func TestAPrunedCycleComesBackWhole(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE staff (id INTEGER PRIMARY KEY, name text, up int)")
	p := intoTables(t, db, "staff", `{name: .id, up: ref("staff"; .up)}`)
	p.lines("staff", `{"id":"c"}`, `{"id":"a","up":"b"}`, `{"id":"b","up":"a"}`)
	p.jetferry("run").exits(0)
	before := db.Rows("SELECT * FROM staff ORDER BY 1")
	p.lines("staff", `{"id":"c"}`)
	p.jetferry("run", "--prune").exits(0)
	p.jetferry("rollback", "staff", "--run", "2").exits(0)
	assert.Equal(t, before, db.Rows("SELECT * FROM staff ORDER BY 1"))
	p.jetferry("verify").exits(0)
}

func TestMoreMigrationsThanConnections(t *testing.T) {
	t.Parallel()
	const migrations = 14
	db := sqltest.Postgres(t)
	address, err := url.Parse(db.URL)
	require.NoError(t, err)
	user := address.Path[1:]
	address.User = url.UserPassword(user, "password")
	db.Exec("CREATE USER " + user + " PASSWORD 'password' CONNECTION LIMIT 10 IN ROLE pg_read_all_data, pg_write_all_data")
	definition := "migrations:\n"
	for i := range migrations {
		db.Exec(fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY)", i))
		definition += fmt.Sprintf("\tm%d: {source: {file: {path: one.jsonl}}, identity: .id, destinations: {db: {sql: {url: \"${DB}\", table: t%[1]d}}}}\n", i)
	}
	p := newProject(t, definition, "DB="+address.String())
	p.lines("one", `{"id":1}`)
	p.jetferry("run").is(0, slices.Repeat([]counts{{"created": 1}}, migrations)...)
	p.jetferry("verify").is(0, slices.Repeat([]counts{{"matching": 1}}, migrations)...)
}

func TestAMigrationThatHasMovedStillHoldsItsKeys(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE u (id int PRIMARY KEY)")
	p := newProject(t, `migrations:
	a: {source: {file: {path: one.jsonl}}, identity: .id, destinations: {db: {sql: {url: "${DB}", table: "${TABLE}"}}}}
	b: {source: {file: {path: one.jsonl}}, identity: .id, destinations: {db: {sql: {url: "${DB}", table: t}}}}`, "DB="+db.URL)
	p.lines("one", `{"id":1}`)
	p.with("TABLE=t").jetferry("run", "a").is(0, counts{"created": 1})
	p.with("TABLE=u").jetferry("run").exits(1).says("--rebind", "migration a holds the key")
}
