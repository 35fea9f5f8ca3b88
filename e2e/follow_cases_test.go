package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// tablesOf migrates tables into those of the same name. It is given each name, and then the rest of its migration and of its destination.
func tablesOf(t testing.TB, from, to *sqltest.DB, triples ...string) *project {
	definition := "migrations:\n"
	for i := 0; i < len(triples); i += 3 {
		definition += fmt.Sprintf(`
	%s: {source: {sql: {url: "${FROM}", table: %[1]s}}, %s, destinations: {db: {sql: {url: "${TO}", table: %[1]s}, %[3]s}}}`, triples[i], triples[i+1], triples[i+2])
	}
	return newProject(t, definition, "FROM="+from.URL, "TO="+to.URL)
}

func TestFollowerKeepsARecordWhoseIdentityAnotherRowHas(t *testing.T) {
	t.Parallel()
	from, to := sqltest.LoggedMariaDB(t), sqltest.SQLite(t)
	from.Exec("CREATE TABLE people (id int PRIMARY KEY, name text)", "INSERT INTO people VALUES (1, 'first')")
	to.Exec("CREATE TABLE people (id int PRIMARY KEY, name text)")
	p := tablesOf(t, from, to, "people", "identity: .id % 10", "map: .id %= 10")
	p.follow("--prune", "--every", "1h")
	from.Exec("INSERT INTO people VALUES (11, 'second')")
	p.jetferry("wait").exits(3)
	from.Exec("DELETE FROM people WHERE id = 11")
	p.jetferry("wait").exits(0)
	assert.Equal(t, []string{"1|first"}, to.Rows("SELECT * FROM people"))
}

func TestFollowerStartsAgainOnALargeTableWithFailedItems(t *testing.T) {
	t.Parallel()
	f := newFollowedTable(t, sqltest.LoggedMariaDB(t), 20_000)
	f.to.Exec("ALTER TABLE people ADD CONSTRAINT lucky CHECK (id <> 13)")
	f.follow().interrupt().exits(0)
	f.to.Exec("ALTER TABLE people DROP CONSTRAINT lucky")
	follower := f.follow()
	f.jetferry("wait").exits(0)
	follower.interrupt().is(0, counts{"created": 1})
}

func TestWaitReadsThePagesThatAFailedPollHasRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", `source: {http: {url: "${SOURCE}", items: .items, retries: 0, paginate: {type: cursor, next: .next, param: at}}}`)
	nats := r.onNATS()
	var version atomic.Int32
	held := make(chan struct{})
	r.feed.on(func(w http.ResponseWriter, req *http.Request) {
		page, _ := strconv.Atoi(req.URL.Query().Get("at"))
		if page == 1 && version.Load() == 1 {
			select {
			case <-held:
			case <-req.Context().Done():
			}
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `{"items":[{"id":%d,"v":%d}],"next":%s}`, page, version.Load(), []string{"1", "null"}[page])
	})
	r.follow("--every", "1h")
	version.Store(1)
	first := r.start("jetferry", "wait")
	await(t, "a settled page", func() bool {
		return strings.Contains(nats.messages("KV_jetferry_m")["$KV.jetferry_m.run.state"], `"position":1`)
	})
	first.kill()
	version.Store(2)
	r.jetferry("pause").exits(0)
	second := r.start("jetferry", "wait")
	second.awaitLog("paused")
	r.jetferry("resume").exits(0)
	close(held)
	second.wait().exits(0)
	assert.Equal(t, records{"0": `{"id":0,"v":2}`, "1": `{"id":1,"v":2}`}, r.api.all())
}

func TestFollowerMapsUnchangedRowsAgainWhoseReferencesHaveChanged(t *testing.T) {
	t.Parallel()
	from, to := sqltest.LoggedMariaDB(t), sqltest.Postgres(t)
	from.Exec("CREATE TABLE teams (id int PRIMARY KEY, code text)", "CREATE TABLE people (id int PRIMARY KEY, team int, boss int)",
		"INSERT INTO teams VALUES (1, 'old')", "INSERT INTO people VALUES (1, 1, 2)")
	to.Exec("CREATE TABLE teams (code text PRIMARY KEY)", "CREATE TABLE people (id int PRIMARY KEY, team text REFERENCES teams, boss int)")
	p := tablesOf(t, from, to, "teams", "identity: .id", "key: code, map: '{code}'",
		"people", "identity: .id", `map: '{id, team: ref("teams"; .team), boss: ref("people"; .boss; null)}'`)
	p.follow("--prune")

	from.Exec("INSERT INTO people VALUES (2, 1, NULL)")
	p.jetferry("wait").exits(0)
	assert.Equal(t, []string{"1|old|2", "2|old|NULL"}, to.Rows("SELECT * FROM people ORDER BY id"))

	from.Exec("UPDATE teams SET code = 'new'")
	p.jetferry("wait").exits(0)
	assert.Equal(t, []string{"1|new|2", "2|new|NULL"}, to.Rows("SELECT * FROM people ORDER BY id"))
	assert.Equal(t, []string{"new"}, to.Rows("SELECT * FROM teams"))
}

func TestASlotThatMigrationsShareIsReportedOrDropped(t *testing.T) {
	t.Parallel()
	from, to := sqltest.LogicalPostgres(t), sqltest.SQLite(t)
	for _, db := range []*sqltest.DB{from, to} {
		db.Exec("CREATE TABLE a (id int PRIMARY KEY)", "CREATE TABLE b (id int PRIMARY KEY)")
	}
	p := tablesOf(t, from, to, "a", "identity: .id", "", "b", "identity: .id", "")
	follower := p.follow()
	p.jetferry("forget", "a", "--yes").exits(0)
	follower.wait().exits(1).says("the source keeps its log")

	p.jetferry("resume").exits(0)
	p.follow()
	p.jetferry("stop", "--release", "a").exits(0)
	assert.Empty(t, madeAtSource(from))
}

func TestAnOrphanKeepsItsUniqueValueWhileARowOfOthersRefersToIt(t *testing.T) {
	t.Parallel()
	from, to := sqltest.SQLite(t), sqltest.Postgres(t)
	for _, db := range []*sqltest.DB{from, to} {
		db.Exec("CREATE TABLE customers (id int PRIMARY KEY, email varchar(40) NOT NULL UNIQUE)", "CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customers)")
	}
	from.Exec("INSERT INTO customers VALUES (1, 'a@x'), (2, 'b@x')", "INSERT INTO orders VALUES (1, 1), (2, 2)")
	p := tablesOf(t, from, to, "customers", "identity: .id", "", "orders", "identity: .id, depends_on: [customers]", "")
	p.follow("--prune", "--every", "1h")
	to.Exec("INSERT INTO orders VALUES (99, 2)")
	from.Exec("BEGIN", "DELETE FROM orders", "DELETE FROM customers", "INSERT INTO customers VALUES (3, 'a@x'), (4, 'b@x')", "INSERT INTO orders VALUES (1, 3), (2, 4)", "COMMIT")
	p.jetferry("wait").exits(3)
	require.Equal(t, []string{"2|b@x", "3|a@x"}, to.Rows("SELECT * FROM customers ORDER BY id"))
}
