package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestPruneUndoesOrphansAndCanBeTakenBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1,"v":1},{"id":2,"v":2},{"id":3,"v":3},{"id":4,"v":4},{"id":5,"v":5}]`, "where: .v != 0")
	r.api.set("2", `{"id":2,"v":"theirs"}`)
	r.jetferry("run").is(0, counts{"created": 4, "updated": 1})
	r.api.set("4", `{"id":4,"v":"edited"}`)
	before := r.api.all()

	r.feed.set(`[{"id":1,"v":1},{"id":5,"v":0}]`)
	r.jetferry("run").is(0, counts{"unchanged": 1, "skipped": 1, "orphaned": 4})
	r.jetferry("run", "--prune").is(3, counts{"run": 3, "unchanged": 1, "skipped": 1, "orphaned": 4, "pruned": 3, "failed": 1})
	assert.Equal(t, records{"1": before["1"], "2": `{"id":2,"v":"theirs"}`, "4": before["4"]}, r.api.all())
	assert.Len(t, r.items("m"), 2)
	r.jetferry("replay").is(0, counts{})

	r.jetferry("rollback", "m", "--run", "3").is(0, counts{"restored": 3})
	assert.Equal(t, before, r.api.all())

	r.jetferry("run", "--prune", "--force").is(0, counts{"unchanged": 1, "skipped": 1, "orphaned": 4, "pruned": 4})
	r.feed.set(`[{"id":1,"v":1},{"id":3,"v":3}]`)
	r.jetferry("run").is(0, counts{"unchanged": 1, "created": 1})
	r.jetferry("rollback", "m").is(0, counts{"deleted": 2})
	assert.Equal(t, records{"2": `{"id":2,"v":"theirs"}`}, r.api.all())
}

func TestPruneRemovesNothingBehindItsGuards(t *testing.T) {
	t.Parallel()
	all, want := people(40, "a")
	r := newRig(t, all)
	r.jetferry("run").is(0, counts{"created": 40})
	few, kept := people(29, "a")
	most, _ := people(39, "a")

	r.feed.set("[]")
	r.jetferry("run", "--prune").exits(1).says("the source returned none")
	r.feed.set(most[:len(most)-5])
	r.jetferry("run", "--prune").exits(1).says("cut off")
	r.feed.set(strings.Replace(all, `"id":40`, `"id":null`, 1))
	r.jetferry("run", "--prune").exits(1).says("no usable identity")
	r.feed.set(few)
	r.jetferry("run", "--prune").exits(1).says("11 of 40", "--max-prune 11")
	r.jetferry("run", "--prune", "--max-prune", "10").exits(1)
	r.jetferry("run", "--prune", "--limit", "1").exits(2)
	r.jetferry("run", "--prune", "--id", "1").exits(2)
	assert.Equal(t, want, r.api.all())
	assert.Zero(t, r.api.count(http.MethodDelete))

	r.jetferry("run", "--prune", "--max-prune", "11").is(0, counts{"unchanged": 29, "orphaned": 11, "pruned": 11})
	assert.Equal(t, kept, r.api.all())
}

func TestChildrenArePrunedBeforeTheirParents(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE authors (id "+db.Serial()+", name text)", "CREATE TABLE books (id "+db.Serial()+", author bigint REFERENCES authors)")
	p := intoTables(t, db, "authors", "{name}", "books", `{author: ref("authors"; .author)}`)
	p.lines("authors", `{"id":1,"name":"Ann"}`, `{"id":2,"name":"Bo"}`)
	p.lines("books", `{"id":1,"author":1}`, `{"id":2,"author":2}`)
	p.jetferry("run").exits(0)
	p.lines("authors", `{"id":1,"name":"Ann"}`)
	p.lines("books", `{"id":1,"author":1}`)
	pruned := counts{"unchanged": 1, "orphaned": 1, "pruned": 1}
	p.jetferry("run", "--prune").is(0, pruned, pruned)
	assert.Equal(t, []string{"Ann"}, db.Rows("SELECT name FROM authors"))
}

func TestAMissingJoinMakesNoOrphan(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1},{"id":2}]`, "where: .p.active", "join: {p: {file: {path: p.jsonl}, by: .id, key: .id, missing: fail_item}}")
	r.lines("p", `{"id":1,"active":true}`, `{"id":2,"active":true}`)
	r.jetferry("run").is(0, counts{"created": 2})
	before := r.api.all()
	r.lines("p", `{"id":1,"active":true}`)
	r.jetferry("run", "--prune").is(3, counts{"unchanged": 1, "failed": 1})
	r.jetferry("replay").is(3, counts{"failed": 1}).says("run --failed")
	assert.Equal(t, before, r.api.all())
}

func TestPruneSparesWhatRecordsStillReferTo(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE authors (id "+db.Serial()+", name text, mentor int)", "CREATE TABLE books (id "+db.Serial()+", author int)")
	p := intoTables(t, db, "authors", `{name, mentor: ref("authors"; .mentor)}`, "books", `{author: ref("authors"; .author)}`)
	p.lines("authors", `{"id":1,"name":"a","mentor":2}`, `{"id":2,"name":"b"}`, `{"id":3,"name":"c","mentor":4}`, `{"id":4,"name":"d"}`, `{"id":5,"name":"e"}`)
	p.lines("books", `{"id":1,"author":3}`)
	p.jetferry("run").exits(0)
	p.lines("authors", `{"id":1,"name":"a","mentor":2}`)
	p.jetferry("run", "authors", "--prune").is(3, counts{"unchanged": 1, "orphaned": 4, "pruned": 1, "failed": 3}).says("still refer to it", "--prune again")
	assert.Equal(t, []string{"a", "b", "c", "d"}, db.Rows("SELECT name FROM authors ORDER BY 1"))
	p.jetferry("run", "authors", "--prune", "--force").is(0, counts{"unchanged": 1, "orphaned": 3, "pruned": 3})
}

func TestRunsAreTakenBackInOrderAcrossAPrune(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, document := range []string{`[{"id":1},{"id":2,"v":1}]`, `[{"id":1}]`, `[{"id":1},{"id":2,"v":3}]`} {
		r.feed.set(document)
		r.jetferry("run", "--prune").exits(0)
	}
	r.jetferry("rollback", "m", "--run", "3").is(0, counts{"deleted": 1})
	r.jetferry("rollback", "m", "--run", "2").is(0, counts{"restored": 1})
	assert.Equal(t, records{"1": `{"id":1}`, "2": `{"id":2,"v":1}`}, r.api.all())
}
