package e2e

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// field gives one field of the first migration in the output, as JSON.
func (r result) field(name string) string {
	var out struct{ Migrations []map[string]json.RawMessage }
	require.NoError(r.t, json.Unmarshal([]byte(r.stdout), &out))
	return string(out.Migrations[0][name])
}

// asPlanned runs a command with --plan, which must leave state as it is, and then for real, which must agree.
func (p *project) asPlanned(state func() any, args ...string) result {
	p.t.Helper()
	before := state()
	planned := p.jetferry(append(args, "--plan")...)
	require.Equal(p.t, before, state())
	done := p.jetferry(args...)
	require.Equal(p.t, done.summary(), planned.summary(), planned.stderr)
	require.Equal(p.t, done.code, planned.code)
	return done
}

func (c client) revisions() map[string]uint64 {
	revisions := map[string]uint64{}
	for info := range c.ListStreams(c.t.Context()).Info() {
		revisions[info.Config.Name] = info.State.LastSeq
	}
	return revisions
}

func TestAPlanGivesTheCountsOfTheRunAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1,"v":1},{"id":2,"v":2},{"id":3,"v":3},{"id":4,"v":4},{"id":4,"v":0},{"v":5},{"id":6}]`, "where: .v")
	nats := r.onNATS()
	state := func() any {
		return []any{r.api.count(http.MethodPut), r.api.count(http.MethodDelete), nats.revisions()}
	}
	r.api.set("1", `{"id":1,"v":"theirs"}`)
	r.asPlanned(state, "run").is(3, counts{"created": 3, "updated": 1, "skipped": 1, "failed": 2})

	r.api.set("2", `{"id":2,"v":"edited"}`)
	r.feed.set(`[{"id":1,"v":9007199254740993},{"id":2,"v":20},{"id":3,"v":3},{"id":5,"v":5}]`)
	assert.JSONEq(t, `[{"identity":"1","destination":"api","action":"update","key":{"id":1},"record":{"id":1,"v":9007199254740993},
		"diff":[{"field":"v","from":1,"to":9007199254740993}]}]`, r.jetferry("run", "--plan", "--show", "1").field("changes"))
	assert.Contains(t, r.start("jetferry", "run", "--plan", "--show", "9").wait().stdout, "~ v: 1 → 9007199254740993")
	r.asPlanned(state, "run", "--prune").is(3, counts{"created": 1, "updated": 1, "unchanged": 1, "failed": 1, "orphaned": 1, "pruned": 1})
	r.asPlanned(state, "replay").is(3, counts{"failed": 1})
	r.asPlanned(state, "rollback", "m", "--run", "2").is(0, counts{"deleted": 1, "restored": 2})
	r.asPlanned(state, "rollback", "m").is(3, counts{"deleted": 2, "restored": 1, "failed": 1})
}

func TestAPlanOfRelatedTables(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE authors (id "+db.Serial()+", name varchar(3) NOT NULL, mentor bigint REFERENCES authors)",
		"CREATE TABLE books (id "+db.Serial()+", author int REFERENCES authors, title text)")
	p := intoTables(t, db, "authors", `{name, mentor: ref("authors"; .mentor)}`, "books", `{author: ref("authors"; .author), title: .titel}`)
	p.lines("authors", `{"id":1,"name":"Ann","mentor":2}`, `{"id":2,"name":"Bo","mentor":1}`, `{"id":3,"name":"too long"}`, `{"id":4}`)
	p.lines("books", `{"id":1,"author":1,"title":"x"}`, `{"id":2,"author":3}`)

	text := p.start("jetferry", "run", "--plan", "--show", "5").wait().exits(3).stdout
	for _, want := range []string{`+ author: "(to be assigned)"`, "fields that no item has: titel", "cannot check, for db: CHECK"} {
		assert.Contains(t, text, want)
	}
	assert.NoDirExists(t, p.path(".jetferry"))
	state := func() any {
		return []any{db.Dump("authors"), db.Dump("books"), db.Rows("SELECT last_value FROM pg_sequences")}
	}
	p.asPlanned(state, "run").is(3, counts{"created": 2, "failed": 2}, counts{"created": 1, "failed": 1})
	p.asPlanned(state, "rollback", "--all").is(0, counts{"deleted": 1}, counts{"deleted": 2})
}

func TestAPlanWritesNoFile(t *testing.T) {
	t.Parallel()
	p := newProject(t, "migrations: {m: {source: {file: {path: a.jsonl}}, identity: .id, destinations: {out: {file: {path: 'out/{id}.json'}}}}}")
	p.lines("a", `{"id":1}`)
	p.start("discoverer", "--plan", "--json").wait().is(0, counts{"created": 1})
	assert.NoDirExists(t, p.path("out"))
}

func TestAPlanMatchesWhatAnEarlierMigrationWouldCreate(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE r (id " + db.Serial() + ", email text)")
	p := newProject(t, `
x-rows: &rows {source: {file: {path: a.jsonl}}, identity: .email, destinations: {db: {match: [email], sql: {url: "${DB}", table: r, generated: true}}}}
migrations: {a: *rows, b: {<<: *rows, depends_on: [a]}}
`, "DB="+db.URL)
	p.lines("a", `{"email":"x"}`)
	p.asPlanned(func() any { return db.Dump("r") }, "run").is(0, counts{"created": 1}, counts{"updated": 1})
}
