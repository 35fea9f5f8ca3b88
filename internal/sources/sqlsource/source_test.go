package sqlsource

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/filedest"
	"github.com/jetferry/jetferry/internal/destinations/sqldest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/sourcetest"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	sqltest.Stop()
	os.Exit(code)
}

const (
	toFile = "file: {path: 'out/{id}.json'}"
	toSQL  = "sql: {url: 'sqlite:out.db', table: r}"
)

func parse(url, settings, destination string) (*definition.File, error) {
	text := fmt.Sprintf("migrations:\n  m:\n    source: {sql: {url: %q, %s}}\n    identity: .id\n    destinations: {d: {%s}}\n", url, settings, destination)
	return registry.Parse("jetferry.yaml", []byte(text), func(string) (string, bool) { return "", false })
}

func build(t *testing.T, url, settings, destination string) sources.Reader {
	file, err := parse(url, settings, destination)
	require.NoError(t, err)
	return sourcetest.Open(t, file.Migrations[0].Input(), connector.Query{})
}

func query(text string) string { return fmt.Sprintf("query: %q", text) }

func read(t *testing.T, url, settings, destination string) (lines []string, err error) {
	err = build(t, url, settings, destination).Read(t.Context(), func(row connector.Row) error {
		text, err := item.Encode(row.Value)
		if row.Err != nil {
			text = fmt.Appendf(text, " %s: %v", row.At, row.Err)
		}
		lines = append(lines, string(text))
		return err
	})
	return lines, err
}

func TestValuesArriveExactly(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec(`CREATE TABLE "order" (id bigint PRIMARY KEY, "a""b" text, price decimal(10, 6), day date, data `+db.Pick("bytea", "blob", "blob")+
			`, ratio `+db.Pick("real", "float", "real")+`, at `+db.Pick("timestamptz", "timestamp(6) NULL", "datetime")+`)`,
			`INSERT INTO "order" VALUES (9007199254740993, '007', 0.000123, '2024-07-01', `+db.Pick(`'\x00ff10'`, "x'00ff10'", "x'00ff10'")+
				`, 3.1415927, `+db.Pick("'2024-07-01 09:30:00.123456'", "'2024-07-01 09:30:00.123456'", "'2024-07-01T09:30:00.123456Z'")+`)`,
			`INSERT INTO "order" (id, "a""b") VALUES (9007199254740992, '')`)
		want := []string{
			`{"a\"b":"","at":null,"data":null,"day":null,"id":9007199254740992,"price":null,"ratio":null}`,
			`{"a\"b":"007","at":"2024-07-01T09:30:00.123456Z","data":"AP8Q","day":"2024-07-01","id":9007199254740993,"price":0.000123,"ratio":3.1415927}`,
		}
		all := "SELECT * FROM " + db.Dialect.Quote("order") + " ORDER BY id"
		for _, settings := range []string{"table: order", query(all), query(all + ";\n"), query(all + " -- why?"), query("WITH w AS (" + all + ") SELECT * FROM w ORDER BY id; -- end")} {
			lines, err := read(t, db.URL, settings, toFile)
			require.NoError(t, err, settings)
			assert.Equal(t, want, lines, settings)
		}
	})
}

func TestJSONAndArrays(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int PRIMARY KEY, doc json)", `INSERT INTO r VALUES (1, '{"n": 9007199254740993}'), (2, 'null'), (3, NULL), (4, '"[1]"')`)
		for destination, odd := range map[string][2]string{toFile: {"null", `"[1]"`}, toSQL: {`{"jetferry:text":"null"}`, `{"jetferry:text":"\"[1]\""}`}} {
			lines, err := read(t, db.URL, "table: r", destination)
			require.NoError(t, err)
			assert.Equal(t, []string{`{"doc":{"n":9007199254740993},"id":1}`, `{"doc":` + odd[0] + `,"id":2}`, `{"doc":null,"id":3}`, `{"doc":` + odd[1] + `,"id":4}`}, lines)
		}
		if db.Dialect == postgres.Dialect {
			lines, err := read(t, db.URL, query("SELECT 1 id, ARRAY[1.50, NULL, 'NaN'] a, ARRAY[date '2024-07-01'] d, true b"), toFile)
			require.NoError(t, err)
			assert.Equal(t, []string{`{"a":[1.50,null,"NaN"],"b":true,"d":["2024-07-01"],"id":1}`}, lines)
		}
	})
}

func TestSQLiteTextStaysAsWrittenAndBadTextFailsItsRow(t *testing.T) {
	db := sqltest.SQLite(t)
	db.Exec("CREATE TABLE r (id integer PRIMARY KEY, at datetime)", "INSERT INTO r VALUES (1, '2024-07-01 09:30:00'), (2, CAST(x'e9' AS TEXT)), (3, x'00')")
	lines, err := read(t, db.URL, "table: R", toSQL)
	require.NoError(t, err)
	require.Len(t, lines, 3)
	assert.Equal(t, `{"at":"2024-07-01 09:30:00","id":1}`, lines[0])
	assert.Contains(t, lines[1], `{"id":2} table "R", row 2: column "at" holds "\xe9", which is not UTF-8`)
	assert.Equal(t, `{"at":{"jetferry:bytes":"AA=="},"id":3}`, lines[2])
}

func TestErrorsComeBeforeAnyRowAndChangeNothing(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id int, name text)", "INSERT INTO r VALUES (1, 'a')")
		before := db.Dump("r")
		for settings, want := range map[string]string{
			"table: absent":                                    "has no such table",
			query("SELECT name FROM r"):                        `no column "id", which the migration reads`,
			query("SELECT name AS di FROM r WHERE 1 = 0"):      `did you mean "di"?`,
			query("SELECT id, name AS id FROM r"):              `two columns named "id"`,
			query("SELEC 1"):                                   "syntax",
			query("DELETE FROM r"):                             "",
			query("DROP TABLE r"):                              "",
			query("DELETE FROM r RETURNING id"):                "",
			query("SELECT id FROM r; COMMIT; DELETE FROM r"):   "",
			query("SELECT 1) SELECT 1; DELETE FROM r; SELECT"): "",
		} {
			lines, err := read(t, db.URL, settings, toFile)
			assert.ErrorContains(t, err, want, settings)
			assert.Empty(t, lines, settings)
		}
		assert.Equal(t, before, db.Dump("r"))
	})
}

func TestAMissingFileIsAnErrorAndIsNotCreated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent.db")
	_, err := read(t, "sqlite:"+path, "table: r", toFile)
	assert.ErrorIs(t, err, sqldb.ErrNoFile)
	assert.NoFileExists(t, path)

	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("id,name\n", 100)), 0o644))
	_, err = read(t, "sqlite:"+path, "table: r", toFile)
	assert.ErrorContains(t, err, "not a database")
}

func TestASQLiteFileCanBeWrittenWhileItsRowsAreEmitted(t *testing.T) {
	db := sqltest.SQLite(t)
	db.Exec("PRAGMA busy_timeout = 0", "CREATE TABLE r (id integer PRIMARY KEY)", "INSERT INTO r VALUES (1), (2)")
	require.NoError(t, build(t, db.URL, "table: r", toFile).Read(t.Context(), func(connector.Row) error {
		db.Exec("INSERT INTO r DEFAULT VALUES")
		return nil
	}))
	assert.Len(t, db.Dump("r"), 4)
}

// long gives 100 MB, more than the buffers of a connection hold.
func long(db *sqltest.DB) string {
	db.Exec("CREATE TABLE d (id int)", "INSERT INTO d VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	return query("SELECT a.id, repeat('x', 10000) AS padding FROM d a, d b, d c, d e")
}

func TestTheConsumersErrorComesBack(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		enough := errors.New("enough")
		assert.Same(t, enough, build(t, db.URL, long(db), toFile).Read(t.Context(), func(connector.Row) error { return enough }))
	})
}

// It also shows that rows stream: a source that had read them all would notice nothing.
func TestALostConnectionIsNoEndOfTheSource(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		starts := 0
		err := build(t, db.URL, long(db), toFile).Read(t.Context(), func(row connector.Row) error {
			if row.At.Index == 1 {
				starts++
				db.Disconnect()
			}
			return nil
		})
		assert.ErrorContains(t, err, "read the query")
		assert.Equal(t, 1, starts)
	})
}

func TestBadSettings(t *testing.T) {
	for settings, want := range map[[2]string]string{
		{"sqlite:a.db", "table: a, query: b"}: "exactly one of table or query",
		{"sqlite:a.db", ""}:                   "exactly one of table or query",
		{"a.db", "table: a"}:                  "must look like postgres://",
	} {
		_, err := parse(settings[0], settings[1], toFile)
		assert.ErrorContains(t, err, want)
	}
}

var registry = definition.Registry{
	Sources:      []definition.Kind{definition.SourceKind("sql", New)},
	Destinations: []definition.Kind{definition.DestinationKind("file", filedest.New), definition.DestinationKind("sql", sqldest.New)},
}
