package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestASQLRowIsAdoptedWhateverItsCase(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE people (id integer PRIMARY KEY, email text, name text)", "INSERT INTO people VALUES (7, 'É7@x.com', 'theirs')")
	before := db.Dump("people")
	p := newProject(t, `
migrations:
  m:
    source: {file: {path: source.jsonl}}
    identity: .name
    destinations:
      db:
        match: [email]
        ignore_case: true
        sql: {url: "${DB}", table: people, generated: true}
`, "DB="+db.URL)
	p.write("source.jsonl", `{"name": "a", "email": "é7@x.com"}
{"name": "b", "email": "e7@x.com"}
{"name": "c", "email": "E7@X.COM"}
`)
	want := counts{"read": 3, "updated": 1, "created": 1, "failed": 1}
	p.jetferry("run", "--plan").is(3, want)
	p.jetferry("run").is(3, want)
	require.Equal(t, []string{"7|é7@x.com|a", "8|e7@x.com|b"}, db.Rows("SELECT * FROM people ORDER BY id"))
	p.jetferry("rollback", "m").exits(0)
	require.Equal(t, before, db.Dump("people"))
}
