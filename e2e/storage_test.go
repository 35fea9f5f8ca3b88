package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// loaded gives a project that has migrated more rows than fit in one segment.
func loaded(t *testing.T, rows int) (*project, *sqltest.DB) {
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE people (id integer PRIMARY KEY, name text)")
	p := intoTable(t, db, "people", "")
	lines := make([]string, rows)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"id":%d,"name":"name %[1]d"}`, i+1)
	}
	p.sourceLines(lines...)
	p.jetferry("run").is(0, counts{"created": rows})
	return p, db
}

func TestADamagedStateIsRefusedWithARemedy(t *testing.T) {
	t.Parallel()
	const rows = 4100
	p, db := loaded(t, rows)
	p.jetferry("export", "-o", "backup.jsonl").exits(0)
	bucket := func(state string) string { return p.path(state + "/store/jetstream/$G/streams/KV_jetferry_m") }
	block := func(state string) string {
		blocks := must(filepath.Glob(bucket(state) + "/msgs/*.blk"))
		require.Len(t, blocks, 1)
		return blocks[0]
	}
	for state, damage := range map[string]func(state string) error{
		"half": func(state string) error { return os.Truncate(block(state), must(os.Stat(block(state))).Size()/2) },
		"flipped": func(state string) error {
			data := must(os.ReadFile(block(state)))
			// The last segments are the settled ones.
			data[bytes.LastIndex(data, []byte(`"body_sum"`))+500] ^= 1
			return os.WriteFile(block(state), data, 0o600)
		},
		"empty":   func(state string) error { return os.RemoveAll(bucket(state) + "/msgs") },
		"missing": func(state string) error { return os.RemoveAll(bucket(state)) },
	} {
		require.NoError(t, os.CopyFS(p.path(state), os.DirFS(p.path(".jetferry"))))
		require.NoError(t, damage(state))
		// This comes first, since the other commands make a missing bucket anew.
		p.jetferry("run", "--id", "5", "--plan", "--state", state).exits(1).says("damaged or only partly restored")
		for _, command := range []string{"rollback", "run"} {
			p.jetferry(command, "m", "--state", state).exits(1).says("damaged or only partly restored", "import --force", "jetferry forget m")
		}
	}
	assert.Len(t, db.Dump("people"), rows)

	p.jetferry("forget", "m", "--yes", "--state", "flipped").exits(1).says("only then remove the stream KV_jetferry_m")
	require.NoError(t, os.RemoveAll(bucket("flipped")))
	p.jetferry("forget", "m", "--yes", "--state", "flipped").exits(0)
	p.jetferry("rollback", "m", "--state", "flipped").exits(0)
	p.jetferry("import", "backup.jsonl", "--state", "half").exits(1).says("import --force")
	p.jetferry("import", "backup.jsonl", "--force", "--state", "half").exits(0)
	p.jetferry("rollback", "m", "--state", "half").is(0, counts{"deleted": rows})
	assert.Empty(t, db.Dump("people"))
}

func TestAnIncrementalRunKnowsTheKeysOfItemsThatItDoesNotRead(t *testing.T) {
	t.Parallel()
	const rows = 2100
	from, to := sqltest.SQLite(t), sqltest.SQLite(t)
	from.Exec("CREATE TABLE accounts (id integer PRIMARY KEY, login text, at integer)", fmt.Sprintf(
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < %d) INSERT INTO accounts SELECT i, 'User' || i, i FROM n", rows))
	to.Exec("CREATE TABLE users (login text PRIMARY KEY, id integer)")
	p := newProject(t, `
migrations:
	m:
		source: {sql: {url: "${FROM}", query: "SELECT * FROM accounts WHERE at > {since}"}}
		incremental: {by: .at, start: 0, overlap: 0}
		identity: .id
		destinations:
			db: {sql: {url: "${TO}", table: users}, key: [login], map: '{login, id}'}
`, "FROM="+from.URL, "TO="+to.URL)
	p.jetferry("run").is(0, counts{"created": rows})

	// Item 1 moves, and a new item takes its old key. Another wants that of item 2.
	from.Exec("UPDATE accounts SET login = 'first', at = 2101 WHERE id = 1", "INSERT INTO accounts VALUES (3001, 'User1', 2102), (3002, 'User2', 2103)")
	p.jetferry("run").is(3, counts{"created": 1, "updated": 1, "failed": 1})
	assert.Contains(t, p.failure("m").Error.Message, `item "2" holds the key`)
	assert.DirExists(t, p.path(".jetferry/index/jetferry_m/store"))
	assert.Equal(t, "User9", p.items("m", "--id", "9")[0].Destinations["db"].Key["login"])

	// The index has the keys as the old column compared them.
	to.Exec("ALTER TABLE users RENAME TO old", "CREATE TABLE users (login text PRIMARY KEY COLLATE NOCASE, id integer)", "INSERT INTO users SELECT * FROM old")
	from.Exec("UPDATE accounts SET login = 'uSER3', at = 2104 WHERE id = 3002")
	p.asPlanned(func() any { return to.Dump("users") }, "run").is(3, counts{"failed": 1})
	assert.Contains(t, p.failure("m").Error.Message, `item "3" holds the key`)

	p.jetferry("rollback", "m").is(0, counts{"deleted": rows + 1})
	assert.NoDirExists(t, p.path(".jetferry/index/jetferry_m/store"), "it held saved values")
}

func TestAnIncrementalRunLooksItsReferencesUp(t *testing.T) {
	t.Parallel()
	const rows = 2100
	from, to := sqltest.SQLite(t), sqltest.SQLite(t)
	from.Exec("CREATE TABLE authors (id integer PRIMARY KEY)", "CREATE TABLE books (id integer PRIMARY KEY, author integer)",
		fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < %d) INSERT INTO authors SELECT i FROM n", rows),
		"INSERT INTO books VALUES (1, 7), (2, 2101)")
	to.Exec("CREATE TABLE authors (id integer PRIMARY KEY)", "CREATE TABLE books (id integer PRIMARY KEY, author integer)")
	p := newProject(t, `
migrations:
	authors:
		source: {sql: {url: "${FROM}", query: "SELECT * FROM authors"}}
		identity: .id
		destinations:
			db: {sql: {url: "${TO}", table: authors}, map: '{id: (.id + 10000)}'}
	books:
		source: {sql: {url: "${FROM}", query: "SELECT * FROM books WHERE id > {since}"}}
		incremental: {by: .id, start: 0, overlap: 0}
		identity: .id
		destinations:
			db: {sql: {url: "${TO}", table: books}, map: '{id, author: ref("authors"; .author; null)}'}
`, "FROM="+from.URL, "TO="+to.URL)
	books := func() any { return to.Rows("SELECT coalesce(author, 0) FROM books ORDER BY id") }
	p.jetferry("run").exits(0)

	// The index must say of the authors what the scan did, or the mark would be void.
	from.Exec("INSERT INTO books VALUES (3, 9)")
	p.asPlanned(books, "run", "books").is(0, counts{"created": 1, "read": 1})
	assert.DirExists(t, p.path(".jetferry/index/jetferry_authors/store"))
	assert.Equal(t, []string{"10007", "0", "10009"}, books())

	from.Exec("INSERT INTO authors VALUES (2101)")
	p.jetferry("run", "authors").exits(0)
	p.asPlanned(books, "run", "books").is(0, counts{"updated": 1, "unchanged": 2})
	assert.Equal(t, []string{"10007", "12101", "10009"}, books())

	from.Exec("DELETE FROM authors WHERE id = 7")
	p.jetferry("run", "authors", "--prune", "--force").exits(0)
	p.jetferry("run", "books").is(0, counts{"updated": 1, "unchanged": 2})
	from.Exec("INSERT INTO books VALUES (4, 7)")
	p.jetferry("run", "books").is(0, counts{"created": 1, "read": 1})
	assert.Equal(t, []string{"0", "12101", "10009", "0"}, books())
}
