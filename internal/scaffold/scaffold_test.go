package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestMain(m *testing.M) {
	defer sqltest.Stop()
	m.Run()
}

func build(t *testing.T, from, to *sqltest.DB, o Options) (Result, map[string]string) {
	t.Helper()
	o.From, _ = dialects.Parse(from.URL, "")
	o.To, _ = dialects.Parse(to.URL, "")
	result, err := Build(t.Context(), o)
	require.NoError(t, err)
	files := map[string]string{}
	for _, f := range result.Files {
		files[f.Name] = f.Text
	}
	return result, files
}

func TestTheDefinitionFitsTablesThatExist(t *testing.T) {
	from, to := sqltest.SQLite(t), sqltest.Postgres(t)
	from.Exec(`CREATE TABLE "Film" ("ID" integer PRIMARY KEY, made datetime, seen datetime, cover blob, extra text, twice int, n int);
		INSERT INTO "Film" VALUES (1, '2020-01-01 10:00', '2020-01-01 10:00', x'ff', 'x', 2, NULL), (2, NULL, NULL, NULL, NULL, 4, 70000);
		CREATE TABLE a (id int PRIMARY KEY, b int); CREATE TABLE b (id int PRIMARY KEY, a int);
		CREATE TABLE person (email text PRIMARY KEY NOT NULL); CREATE TABLE log (line text); CREATE TABLE stamped (id int PRIMARY KEY, at text)`)
	to.Exec(`CREATE TABLE film (id int PRIMARY KEY, made date, seen timestamptz, cover text, twice int GENERATED ALWAYS AS (id * 2) STORED, n smallint NOT NULL);
		CREATE TABLE a (id int PRIMARY KEY, b int); CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a); ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b;
		CREATE TABLE person (id serial PRIMARY KEY, email text, name text NOT NULL); CREATE TABLE log (line text, at timestamp DEFAULT now());
		CREATE TABLE stamped (id int PRIMARY KEY, at text);
		CREATE TRIGGER stamp BEFORE UPDATE ON stamped FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
		CREATE TRIGGER audit AFTER INSERT ON log FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()`)
	result, files := build(t, from, to, Options{})

	assert.Len(t, files, 1)
	assert.Contains(t, files[DefinitionFile], `  tables:
    Film:
      to: film
      key: id
      identity: .ID
      map: '{id: .ID, made: (.made | .[:10]), seen: (.seen | if . then to_utc("UTC") end), cover: .cover, n: .n}'
      bytes: {cover: base64}
    a: {key: id, depends_on: [b], checks: after}
    b: {key: id, checks: after}
    log: {keyless: true, filled: [at]}
    person: {key: id, generated: true, identity: '[.email] | tojson'}
    stamped: {key: id, checks: after}
`)
	assert.Subset(t, result.NotCarried, []string{
		"Film: the column extra, which the destination's table lacks",
		"Film: the values of twice, which the destination computes",
		"Film: the time of day in made, which is a date at the destination",
	})
	assert.Contains(t, strings.Join(result.Warnings, "\n"), "Film: 2 of its rows will fail on n: it is NULL")
	assert.Contains(t, strings.Join(result.Warnings, "\n"), "person: the source has nothing for name")
	assert.Contains(t, result.Warnings, "log: its triggers run for each copied row, and may write to other tables")
}

func TestEachRowOfPostgreSQLIsReadOnce(t *testing.T) {
	from, to := sqltest.Postgres(t), sqltest.SQLite(t)
	from.Exec(`CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p DEFAULT;
		CREATE TABLE base (id int NOT NULL UNIQUE); CREATE TABLE kid () INHERITS (base);
		CREATE TABLE skipped (id int PRIMARY KEY); CREATE SCHEMA sales; CREATE TABLE sales.p (id int PRIMARY KEY REFERENCES skipped)`)
	result, files := build(t, from, to, Options{Exclude: []string{"sk*"}})

	assert.Contains(t, files[DefinitionFile], `  tables:
    base: {query: 'SELECT * FROM ONLY "public"."base"', key: id}
    kid: {keyless: true}
    p: {key: id}
    sales_p: {from: sales.p, key: id}
`)
	assert.Contains(t, result.NotCarried, "sales.p: the foreign key p_id_fkey (id) to skipped, since that table is not copied")
	to.Exec(files[TablesFile])
	assert.Equal(t, []string{"base", "base_id_key", "kid", "p", "sales_p"}, to.Rows("SELECT name FROM sqlite_schema ORDER BY name"))
}

func TestChecksAreTurnedOffOnlyForAUserWhoMay(t *testing.T) {
	from, to := sqltest.SQLite(t), sqltest.Postgres(t)
	from.Exec(`CREATE TABLE node (id int PRIMARY KEY, parent int REFERENCES node)`)
	_, files := build(t, from, to, Options{})
	assert.Contains(t, files[DefinitionFile], "node: {key: id, checks: after}")

	to.Exec("CREATE ROLE plain")
	_, files = build(t, from, &sqltest.DB{URL: to.URL + "?role=plain"}, Options{})
	assert.Contains(t, files[DefinitionFile], "node: {key: id}")
}

func TestIndexNamesAreUniqueAndFit(t *testing.T) {
	from, to := sqltest.SQLite(t), sqltest.Postgres(t)
	long := strings.Repeat("é", 40)
	from.Exec(`CREATE TABLE t (a int, b int); CREATE INDEX taken ON t (a); CREATE INDEX ` + long + `1 ON t (b); CREATE INDEX ` + long + `2 ON t (a, b)`)
	to.Exec(`CREATE TABLE other (a int); CREATE INDEX taken ON other (a)`)
	_, files := build(t, from, to, Options{})
	to.Exec(files[TablesFile], files[ConstraintsFile])
	assert.Equal(t, []string{"3"}, to.Rows("SELECT count(*) FROM pg_indexes WHERE tablename = 't'"))
}

// Names stay text in YAML and in jq.
func TestTheDefinitionReadsBackAnyName(t *testing.T) {
	t.Setenv("SOURCE_URL", "sqlite:a")
	t.Setenv("DESTINATION_URL", "sqlite:b")
	from, to := sqltest.SQLite(t), sqltest.SQLite(t)
	names := []string{"null", "1e3", "a: b, #c", "it's \"x\"", "${HOME}", `\(1)`, "two\nlines", "schema-before", "é", "if", " x "}
	for _, name := range names {
		quoted := from.Dialect.Quote(name)
		from.Exec("CREATE TABLE " + quoted + " (" + quoted + " int PRIMARY KEY, lacking int, UP int)")
		to.Exec("CREATE TABLE " + quoted + " (" + quoted + " int PRIMARY KEY, up int)")
	}
	_, files := build(t, from, to, Options{})
	path := filepath.Join(t.TempDir(), DefinitionFile)
	require.NoError(t, os.WriteFile(path, []byte(files[DefinitionFile]), 0o644))
	file, err := connectors.BuiltIn().Load(path)
	require.NoError(t, err)

	var tables []string
	for _, m := range file.Migrations {
		d := m.Destinations[0]
		name := d.Info.Table
		tables = append(tables, name)
		assert.Equal(t, []string{name}, d.Key)
		record, err := d.Map.Object(item.Object{name: "k", "lacking": "l", "UP": "u"})
		assert.NoError(t, err)
		assert.Equal(t, item.Object{name: "k", "up": "u"}, record)
		identity, err := m.Identity.One(item.Object{name: "k"})
		assert.NoError(t, err)
		assert.Equal(t, "k", sqldb.CellText(identity), name)
	}
	assert.ElementsMatch(t, names, tables)
}
