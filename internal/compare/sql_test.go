package compare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/compare"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

const table = `sql: {url: "URL", table: t}`

func TestACopyByAnotherToolIsComparedByItsTypes(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		text := db.Pick("text", "varchar(20) COLLATE utf8mb4_general_ci", "text COLLATE NOCASE")
		db.Exec(fmt.Sprintf("CREATE TABLE t (id %s PRIMARY KEY, price decimal(8, 2), name %[1]s, at %s, other int)", text, db.Pick("timestamptz", "timestamp NULL", "text")),
			fmt.Sprintf("INSERT INTO t VALUES ('a', 7.50, 'x', '%s', 1)", db.Pick("2024-01-01 10:00Z", "2024-01-01 10:00", "2024-01-01T12:00:00+02:00")),
			"INSERT INTO t (id, name) VALUES ('b', 'X'), ('c', ''), ('D', 'x'), ('e', 'x'), ('stray', 'x')")
		p := newProject(t, db.URL, single(table))
		p.write("m.jsonl", `{"id":"a","price":7.5,"name":"x","at":"2024-01-01T12:00:00+02:00"}`, `{"id":"b","name":"x"}`, `{"id":"c","name":null}`,
			`{"id":"d","name":"x"}`, `{"id":"e","nowhere":1}`, `{"id":"f"}`)
		want := []string{`different b name="x"/"X"`, `different c name=null/""`, `unchecked e`, `missing f`, `extra {"id":"stray"}`}
		// Only PostgreSQL's key minds the case.
		want = append(want, strings.Split(db.Pick(`missing d;extra {"id":"D"}`, `different d id="d"/"D"`, `different d id="d"/"D"`), ";")...)
		r := p.expect("m", 1, want...)
		assert.True(t, r.Listed)
		assert.Contains(t, r.NotCompared["d"], "other")
		assert.NoDirExists(t, p.path(".jetferry"))
	})
}

func TestMembersOfAnEnumAreComparedExactly(t *testing.T) {
	t.Parallel()
	sqltest.EachMySQL(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, e enum('a', 'A') COLLATE utf8mb4_bin, s set('x', 'X', 'y') COLLATE utf8mb4_bin, pair enum('1,2', '2,1'))",
			"INSERT INTO t VALUES (1, 'a', 'x,y', '1,2'), (2, 'A', 'X', '2,1')")
		p := newProject(t, db.URL, single(table))
		p.write("m.jsonl", `{"id":1,"e":"a","s":"y,x","pair":"1,2"}`, `{"id":2,"e":"a","s":"x","pair":"1,2"}`)
		p.expect("m", 1, `different 2 e="a"/"A" pair="1,2"/"2,1" s="x"/"X"`)
	})
}

func TestInSQLiteBytesAreNotText(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, name text)", "INSERT INTO t VALUES (1, x'61')")
	p := newProject(t, db.URL, single(table))
	p.write("m.jsonl", `{"id":1,"name":"a"}`)
	p.expect("m", 0, `different 1 name="a"/{"jetferry:bytes":"YQ=="}`)
}

func TestAServersLimitOnResultsHidesNoRows(t *testing.T) {
	t.Parallel()
	sqltest.EachMySQL(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE a (id int PRIMARY KEY)", "INSERT INTO a VALUES (1), (2), (3), (4), (5), (6)",
			"CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (3), (4), (5), (7)")
		p := newProject(t, db.URL+"?sql_select_limit=5", `
	m: {source: {sql: {url: "URL", table: a}}, identity: .id, destinations: {d: {`+table+`}}}`)
		p.expect("m", 5, "missing 6", `extra {"id":7}`)
	})
}

func TestRowsThatOthersHaveLockedAreRead(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE t (id "+db.Serial()+", name varchar(9))", "INSERT INTO t (name) VALUES ('Ann')", "BEGIN", "UPDATE t SET name = 'Bob'")
		defer db.Exec("ROLLBACK")
		p := newProject(t, db.URL, single(`map: "{name}", match: [name], ignore_case: true, sql: {url: "URL", table: t, generated: true}`))
		p.write("m.jsonl", `{"id":1,"name":"ann"}`)
		p.expect("m", 0, `different 1 name="ann"/"Ann"`)
	})
}

func TestWhatPostgreSQLCannotReadOrShowIsUnchecked(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE t (id int, span interval)", "INSERT INTO t VALUES (1, '90 minutes'), (2, '1 day'), (3, NULL), (3, NULL), (NULL, NULL), (NULL, NULL)")
	p := newProject(t, db.URL, single(table))
	p.write("m.jsonl", `{"id":1,"span":"1 hour 30 minutes"}`, `{"id":2,"span":"soon"}`, `{"id":3}`)
	p.expect("m", 1, "unchecked 2", "unchecked 3", `extra {"id":null}`, `extra {"id":null}`)
}

func TestItemsThatARunWouldFailAreNeverEqual(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5)")
	p := newProject(t, db.URL, `
	m:
		source: {file: {path: m.jsonl}}
		identity: .name
		where: .skip | not
		destinations: {d: {map: "{id, n: (.n | tonumber)}", `+table+`}}`)
	lines := []string{
		`{"name":"a","id":1,"n":1}`, `{"name":"a","id":1,"n":1}`, `{"name":"a","id":2,"n":2}`, `{"name":"b","id":1,"n":1}`,
		`{"name":"c","id":3,"n":"three"}`, `{"name":"d","id":4,"skip":true}`, `{"name":"e","id":9,"skip":true}`, `{"name":"f","id":5,"n":5}`,
	}
	p.write("m.jsonl", lines...)
	r := p.expect("m", 2, `unchecked a`, `unchecked b`, `unchecked c`, `extra {"id":4}`)
	assert.Equal(t, []int{1, 2, 3}, []int{r.Repeats, r.Skipped, r.Unchecked})

	db.Exec("DELETE FROM t WHERE id <> 1 AND id <> 5")
	p.write("m.jsonl", lines[0], `{"name":"f","id":5,`)
	r = p.expect("m", 1, "unchecked")
	assert.Contains(t, r.Notes[0], "not counted as extra")
}

func TestAMissingTableOrSourceIsNoProof(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	p := newProject(t, db.URL, single(table))
	p.write("m.jsonl", `{"id":1}`)
	assert.Contains(t, p.expect("m", 0, "missing 1").Notes[0], `has no table "t"`)
	p.define(strings.Replace(single(table), "identity:", "where: .id > 1, identity:", 1))
	_, err := p.try(compare.Options{})
	require.ErrorContains(t, err, `has no table "t"`)

	db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	p.remove("m.jsonl")
	reports, err := p.try(compare.Options{})
	require.ErrorContains(t, err, "m.jsonl")
	assert.Zero(t, reports[0].Extra)
	assert.NotEmpty(t, reports[0].Error)
}

func TestTheRecordsOfASiblingAreNoExtras(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE)", "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')")
	p := newProject(t, db.URL, single(table)+`
	same: {source: {file: {path: same.jsonl}}, identity: .id, destinations: {d: {`+table+`}}}
	other: {source: {file: {path: other.jsonl}}, identity: .code, destinations: {d: {key: code, `+table+`}}}`)
	p.write("m.jsonl", `{"id":1}`)
	p.write("same.jsonl", `{"id":2}`)
	p.write("other.jsonl", `{"code":"c"}`)
	p.expect("m", 1, `extra {"id":4}`)
	p.expect("other", 1, `extra {"code":"d"}`)
	reports, err := p.try(compare.Options{})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 0, 0}, []int{reports[0].Extra, reports[1].Extra, reports[2].Extra})

	p.remove("same.jsonl")
	_, err = p.try(compare.Options{}, "m")
	assert.ErrorContains(t, err, "no record is known to be extra")
}

func TestAssignedKeysComeFromTrackingOrElseFromMatch(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id "+db.Serial()+", name text, slug text DEFAULT 'made')", "CREATE TABLE posts (id int PRIMARY KEY, author int, slug text, parent int)")
	definition := single(`map: "{name}", remember: [slug], MATCH sql: {url: "URL", table: t, generated: true}`) + `
	posts:
		source: {file: {path: posts.jsonl}}
		identity: .id
		destinations:
			d:
				map: '{id: (.id + 100), author: ref("m"; .author; null), slug: stored("m"; .author; null).slug, parent: ref("posts"; .parent)}'
				sql: {url: "URL", table: posts}`
	p := newProject(t, db.URL, strings.Replace(definition, "MATCH", "", 1))
	p.write("m.jsonl", `{"id":"a","name":"Ann"}`)
	p.write("posts.jsonl", `{"id":1,"author":"a","parent":2}`, `{"id":2}`)
	p.expect("m", 0, `missing a`)
	p.run()
	p.expect("posts", 2)
	p.write("m.jsonl", `{"id":"a","name":"Ann"}`, `{"id":"b","name":"Bob"}`)
	p.expect("m", 1, `missing b`)

	p.remove(".jetferry")
	p.expect("m", 0, `unchecked a`, `unchecked b`)
	p.expect("posts", 1, "unchecked 1")
	p.define(strings.Replace(definition, "MATCH", "match: [name],", 1))
	p.expect("m", 1, `missing b`)
	p.expect("posts", 2)
	assert.NoDirExists(t, p.path(".jetferry"))
}

func TestOnlyWhatARunWouldWriteIsCompared(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, name text, pin text, since text)", "INSERT INTO t (id, name) VALUES (1, 'theirs')")
	p := newProject(t, db.URL, single(`map: "{id: .key, name, pin: .name, since: .name}", existing: keep, write_only: [pin], create_only: [since], `+table))
	p.write("m.jsonl", `{"id":1,"key":1,"name":"a"}`, `{"id":2,"key":1,"name":"b"}`, `{"id":3,"key":3,"name":"c"}`)
	p.run()
	db.Exec("UPDATE t SET pin = 'x', since = 'x'")
	r := p.expect("m", 3)
	assert.Equal(t, 2, r.Linked)
	assert.Equal(t, []string{"pin", "since"}, r.NotCompared["d"])
	db.Exec("UPDATE t SET name = 'x'", "DELETE FROM t WHERE id = 1")
	p.expect("m", 0, "missing 1", "missing 2", `different 3 name="c"/"x"`)
}

func TestManyChunksAddUpAndTheOptionsApply(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, n int)",
		"WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 5000) INSERT INTO t SELECT i + 10, i % 100 = 0 FROM s")
	p := newProject(t, db.URL, single(table))
	var lines []string
	for id := 1; id <= 5000; id++ {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"n":0}`, id))
	}
	p.write("m.jsonl", lines...)
	reports, err := p.try(compare.Options{Show: 3})
	require.NoError(t, err)
	r := reports[0]
	assert.Equal(t, []int{4941, 49, 10, 10, 3, 66}, []int{r.Equal, r.Different, r.Missing, r.Extra, len(r.Differences), r.Unnamed})

	reports, err = p.try(compare.Options{Ignore: []string{"n"}, IgnoreExtra: true})
	require.NoError(t, err)
	r = reports[0]
	assert.Equal(t, []int{4990, 0, 10, 0}, []int{r.Equal, r.Different, r.Missing, r.Extra})
	assert.False(t, r.Listed)
}

func TestATableWithNoKeyIsComparedByItsCopies(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE a (v text)", "INSERT INTO a VALUES ('x'), ('x'), ('y'), ('y'), ('z')",
		"CREATE TABLE b (v text)", "INSERT INTO b VALUES ('w')", "CREATE TABLE t (v text)", "INSERT INTO t VALUES ('x'), ('x'), ('y'), ('Z'), ('w')")
	p := newProject(t, db.URL, "")
	p.write("jetferry.yaml", fmt.Sprintf("database: {from: %q, to: %[1]q, tables: {a: {to: t, keyless: true}, b: {to: t, keyless: true}}}", db.URL))
	reports, err := p.try(compare.Options{Show: 9}, "a")
	require.NoError(t, err)
	r := reports[0]
	require.Equal(t, []int{1, 1, 1, 1}, []int{r.Equal, r.Different, r.Missing, r.Extra})
	assert.Equal(t, []compare.Field{{Name: "copies", Source: []byte("2"), Stored: []byte("1")}}, r.Differences[0].Fields)
}
