package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// A followedTable is the table "people" in a source with a log, and in PostgreSQL.
type followedTable struct {
	*project
	from, to *sqltest.DB
}

func newFollowedTable(t testing.TB, from *sqltest.DB, rows int) followedTable {
	to := sqltest.Postgres(t)
	for _, db := range []*sqltest.DB{from, to} {
		db.Exec("CREATE TABLE people (id int PRIMARY KEY, name varchar(40))")
	}
	from.Exec("INSERT INTO people VALUES " + strings.Join(numbered(rows, func(i int) string { return fmt.Sprintf("(%d, 'first')", i) }), ", "))
	p := newProject(t, `
migrations:
	people:
		source: {sql: {url: "${FROM}", table: people}}
		identity: .id
		destinations:
			db: {sql: {url: "${TO}", table: people}}
`, "FROM="+from.URL, "TO="+to.URL)
	return followedTable{p, from, to}
}

// follow starts a follower, and waits for its first run.
func (p *project) follow(args ...string) *process {
	follower := p.start("jetferry", append([]string{"run", "--follow", "--json"}, args...)...)
	follower.awaitLog(followingLog)
	return follower
}

func (f followedTable) requireCaughtUp() {
	f.t.Helper()
	f.jetferry("wait").exits(0)
	require.Equal(f.t, f.from.Dump("people"), f.to.Dump("people"))
}

type followerStatus struct {
	State, By, Slot, Reason string
	Lag                     *float64 `json:"lag_seconds"`
	Held                    *int64   `json:"held_bytes"`
}

func (p *project) follower() followerStatus {
	var out struct {
		Migrations []struct{ Follower followerStatus }
	}
	require.NoError(p.t, json.Unmarshal([]byte(p.jetferry("status").exits(0).stdout), &out))
	return out.Migrations[0].Follower
}

func TestFollowerReadsOnlyWhatChangedAndPrunesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	f := newFollowedTable(t, sqltest.LoggedMariaDB(t), 100)
	follower := f.follow()
	f.from.Exec("UPDATE people SET name = 'second' WHERE id = 2", "DELETE FROM people WHERE id = 3")
	assert.Contains(t, f.start("jetferry", "wait").wait().exits(0).stdout, "without --prune")
	f.jetferry("run").exits(1).says("is followed by")
	f.jetferry("run", "--follow").exits(1).says("follows some of these migrations already")
	total := follower.interrupt().exits(0).summary()[0]
	assert.Equal(t, []int{100, 1, 0, 0}, []int{total["created"], total["updated"], total["pruned"], total["failed"]})
	// A commit that meets a snapshot is in two windows, and its row is then read twice.
	assert.Contains(t, []int{0, 1}, total["unchanged"])
	assert.Contains(t, []int{1, 2}, total["orphaned"])

	f.from.Exec("INSERT INTO people VALUES (200, 'while it was down')")
	follower = f.follow()
	f.jetferry("wait").exits(0)
	follower.interrupt().is(0, counts{"created": 1})

	follower = f.follow("--prune")
	f.requireCaughtUp()
	assert.GreaterOrEqual(t, follower.interrupt().exits(0).summary()[0]["unchanged"], 100)
	assert.Len(t, f.history(), 2, "the windows share one entry")
}

func TestFollowerKeepsTheGuardAgainstMassDeletion(t *testing.T) {
	t.Parallel()
	f := newFollowedTable(t, sqltest.LogicalPostgres(t), 100)
	follower := f.follow("--prune")
	f.from.Exec("DELETE FROM people WHERE id > 50")
	follower.wait().exits(1).says("refusing to prune 50 of 100", "stop --release")
	assert.Contains(t, f.follower().Reason, "--max-prune 50")

	follower = f.follow("--prune", "--max-prune", "50")
	f.requireCaughtUp()
	follower.interrupt().exits(0)

	follower = f.follow("--prune")
	f.from.Exec("TRUNCATE people")
	follower.wait().exits(1).says("refusing to prune 50 of 50")
	assert.Len(t, f.to.Dump("people"), 50)

	f.with("FROM=postgres://127.0.0.1:1/gone").jetferry("forget", "people", "--yes").exits(0).says("pg_drop_replication_slot")
	f.from.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()")
}

func TestFollowerScansOnceItsLogMayLackAChange(t *testing.T) {
	t.Parallel()
	f := newFollowedTable(t, sqltest.LogicalPostgres(t), 20)
	f.follow("--prune").kill()
	status := f.follower()
	assert.Equal(t, "stopped", status.State)
	require.NotNil(t, status.Held)

	f.from.Exec("DELETE FROM people WHERE id = 1")
	await(t, "the slot to be free", func() bool {
		return len(f.from.Rows("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active AND slot_name = '"+status.Slot+"'")) > 0
	})
	follower := f.follow("--prune")
	f.requireCaughtUp()
	follower.interrupt().is(0, counts{"unchanged": 19, "orphaned": 1, "pruned": 1}).says("scanned again")

	// Another run may have read an older state than the log's position.
	f.jetferry("run").exits(0)
	follower = f.follow("--prune")
	f.from.Disconnect()
	f.from.Exec("UPDATE people SET name = 'after the outage' WHERE id = 2")
	f.requireCaughtUp()
	assert.GreaterOrEqual(t, follower.interrupt().exits(0).summary()[0]["unchanged"], 19)

	f.jetferry("forget", "people", "--yes").exits(0)
	assert.Empty(t, madeAtSource(f.from))
}

func TestFollowerMeetsChangedColumns(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *sqltest.DB{"PostgreSQL": sqltest.LogicalPostgres, "MariaDB": sqltest.LoggedMariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFollowedTable(t, open(t), 5)
			follower := f.follow()
			for _, db := range []*sqltest.DB{f.to, f.from} {
				db.Exec("ALTER TABLE people ADD COLUMN age int DEFAULT " + fmt.Sprint(len(db.URL)))
			}
			f.from.Exec("UPDATE people SET age = 1 WHERE id = 1")
			f.requireCaughtUp()

			f.from.Exec("ALTER TABLE people ADD COLUMN town varchar(20) DEFAULT 'Graz'")
			f.jetferry("wait").exits(1).says("nobody follows people", "town")
			follower.wait().exits(1).says("town")

			f.to.Exec("ALTER TABLE people ADD COLUMN town varchar(20)")
			f.follow()
			f.requireCaughtUp()
			f.jetferry("stop", "--release").exits(0)
		})
	}
}

func TestFollowerTriesFailedItemsAgain(t *testing.T) {
	t.Parallel()
	f := newFollowedTable(t, sqltest.LoggedMariaDB(t), 5)
	f.to.Exec("ALTER TABLE people ADD CONSTRAINT polite CHECK (name <> 'rude')")
	f.follow()
	f.from.Exec("UPDATE people SET name = 'rude' WHERE id = 1", "INSERT INTO people VALUES (9, 'rude'), (10, 'kind')")
	assert.Equal(t, 2, f.jetferry("wait").exits(3).summary()[0]["unfinished"])

	f.jetferry("pause").exits(0)
	assert.Equal(t, "paused", f.follower().State)
	f.jetferry("wait", "--timeout", "500ms").exits(1).says("has not caught up")
	f.to.Exec("ALTER TABLE people DROP CONSTRAINT polite")
	f.jetferry("resume").exits(0)
	f.requireCaughtUp()
}

func TestRollbackStopsAFollowerForGood(t *testing.T) {
	t.Parallel()
	f := newFollowedTable(t, sqltest.LogicalPostgres(t), 5)
	follower := f.follow("--prune")
	f.jetferry("rollback", "people", "--id", "2").is(0, counts{"deleted": 1})
	follower.wait().exits(1).says("stopped for `rollback`")
	f.jetferry("run", "--follow", "--prune").exits(1).says("jetferry resume people")
	f.jetferry("wait").exits(1).says("nobody follows")
	assert.Equal(t, "halted", f.follower().State)
	assert.Len(t, f.to.Dump("people"), 4)

	f.jetferry("resume").exits(0)
	follower = f.follow("--prune")
	f.from.Exec("UPDATE people SET name = 'second'", "DELETE FROM people WHERE id = 5")
	f.requireCaughtUp()
	f.jetferry("rollback", "--all").is(0, counts{"deleted": 4})
	follower.wait().exits(1)
	assert.Empty(t, f.to.Dump("people"))
	assert.Empty(t, madeAtSource(f.from))
}

func TestDiscovererFollowsForReplicas(t *testing.T) {
	t.Parallel()
	f := newFollowedTable(t, sqltest.LogicalPostgres(t), 50)
	url := startServer(t, nil).ClientURL()
	f.project = f.with("NATS_URL="+url, "JETFERRY_LEASE=2s")
	address := fmt.Sprintf("127.0.0.1:%d", freePort(t))
	processor, _ := f.serve("processor"), f.serve("rollbacker")
	discoverer := f.start("discoverer", "--follow", "--prune", "--listen", address)
	discoverer.awaitLog(followingLog)

	f.from.Exec("UPDATE people SET name = 'second'")
	processor.kill()
	f.from.Exec("DELETE FROM people WHERE id = 7")
	f.serve("processor")
	f.requireCaughtUp()
	code, metrics := get(t, "http://"+address+"/metrics")
	assert.Equal(t, http.StatusOK, code)
	assert.Contains(t, metrics, `jetferry_follow_lag_seconds{migration="people"}`)
	assert.Contains(t, metrics, `jetferry_follow_held_bytes{slot="jetferry_`)

	require.NoError(t, connect(t, url).Conn().Publish("jetferry.rollback.people", []byte(`{"all":true}`)))
	discoverer.wait().exits(1).says("stopped for `rollback`")
	await(t, "the rollback", func() bool { return len(f.to.Dump("people"))+len(madeAtSource(f.from)) == 0 })
}

func TestFollowerPollsAFile(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE people (id int PRIMARY KEY, name text)")
	p := newProject(t, `
migrations:
	people:
		source: {file: {path: people.jsonl}}
		identity: .id
		destinations:
			db: {sql: {url: "${TO}", table: people}}
`, "TO="+db.URL)
	p.write("people.jsonl", `{"id":1,"name":"a"}`+"\n"+`{"id":2,"name":"b"}`)
	follower := p.follow("--prune", "--every", "1h")
	assert.Equal(t, "polling", p.follower().By)
	p.write("people.jsonl", `{"id":2,"name":"c"}`+"\n"+`{"id":3,"name":"d"}`)
	p.jetferry("wait").exits(0)
	assert.Equal(t, []string{"2|c", "3|d"}, db.Rows("SELECT * FROM people ORDER BY id"))
	follower.interrupt().exits(0)

	p.follow("--every", "50ms")
	p.write("people.jsonl", `{"id":4,"name":"e"}`)
	await(t, "the next poll", func() bool { return p.items("people", "--id", "4") != nil })
	p.jetferry("run", "--every", "1s").exits(2).says("go with --follow")
	p.jetferry("run", "--follow", "--limit", "1").exits(2)
}

func TestCheckNamesWhatFollowingLacks(t *testing.T) {
	t.Parallel()
	f := newFollowedTable(t, sqltest.Postgres(t), 1)
	assert.Contains(t, f.jetferry("check").exits(0).stdout, "ALTER SYSTEM SET wal_level")
	assert.Contains(t, f.jetferry("check", "--follow").exits(1).stdout, "ALTER SYSTEM SET wal_level")
	f.jetferry("run", "--follow").exits(1).says("ALTER SYSTEM SET wal_level", "--poll")
	assert.Empty(t, f.to.Dump("people"))

	f.follow("--poll")
	f.from.Exec("INSERT INTO people VALUES (7, 'polled')")
	f.requireCaughtUp()
}

func TestTwoFollowersShareTheMigrationThatCreatesTables(t *testing.T) {
	t.Parallel()
	from, to := sqltest.SQLite(t), sqltest.SQLite(t)
	from.Exec("CREATE TABLE a (id int PRIMARY KEY)", "CREATE TABLE b (id int PRIMARY KEY)")
	p := copyOf(t, from, to)
	p.follow("a", "--every", "1h")
	p.follow("b", "--every", "1h")
	from.Exec("INSERT INTO a VALUES (1)", "INSERT INTO b VALUES (2)")
	p.jetferry("wait", "a", "b").exits(0)
	assert.Equal(t, []string{"1|2"}, to.Rows("SELECT a.id, b.id FROM a, b"))
}
