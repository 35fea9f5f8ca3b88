package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqlite"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func init() { afterAll = append(afterAll, sqltest.Stop) }

// intoTable migrates source.jsonl into a table. Settings are those of the destination, and sql follows the table's name.
func intoTable(t testing.TB, db *sqltest.DB, table, sql string, settings ...string) *project {
	return newProject(t, fmt.Sprintf(`
migrations:
	m:
		source: {file: {path: source.jsonl}}
		identity: .id
		destinations:
			db:
				sql: {url: "${DB}", table: %s, %s}
				%s
`, table, sql, strings.Join(settings, "\n\t\t\t\t")), "DB="+db.URL)
}

func (p *project) sourceLines(lines ...string) {
	p.lines("source", lines...)
}

func TestSQLRunRollBackRun(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE people (id bigint PRIMARY KEY, name varchar(9), age int CHECK (age >= 0), doc "+db.Pick("jsonb", "json", "text")+")",
			`INSERT INTO people VALUES (1, 'theirs', 40, 'null')`,
			"CREATE TABLE notes (person bigint, FOREIGN KEY (person) REFERENCES people (id) ON DELETE CASCADE)")
		before, p := db.Dump("people"), intoTable(t, db, "people", "")
		p.sourceLines(`{"id":1,"name":"a","doc":{"n":9007199254740993}}`, `{"id":2,"age":-2}`, `{"id":3,"name":"c"}`, `{"id":"007"}`, `{"id":7}`, `{"id":8}`)
		p.jetferry("run").is(3, counts{"created": 3, "updated": 1, "failed": 2})
		failed := p.items("m", "--only", "failed")
		require.Len(t, failed, 2)
		assert.Contains(t, failed[0].Error.Message, `column "age" is -2`)
		assert.Equal(t, []string{"rejected", "collision"}, []string{failed[0].Error.Category, failed[1].Error.Category})
		assert.Contains(t, db.Rows("SELECT doc FROM people WHERE id = 1")[0], "9007199254740993")
		after := db.Dump("people")

		db.Exec("UPDATE people SET name = 'edited' WHERE id = 3", "INSERT INTO notes VALUES (8)")
		p.jetferry("rollback", "m").is(3, counts{"deleted": 1, "restored": 1, "failed": 2})
		p.jetferry("rollback", "m", "--force").is(3, counts{"deleted": 1, "failed": 1})
		assert.Equal(t, "conflict", p.failure("m").Error.Category)
		assert.Equal(t, []string{"8"}, db.Rows("SELECT person FROM notes"))
		db.Exec("DELETE FROM notes")
		p.jetferry("rollback", "m").is(0, counts{"deleted": 1})
		assert.Equal(t, before, db.Dump("people"))

		p.jetferry("run").is(3, counts{"created": 3, "updated": 1, "failed": 2})
		assert.Equal(t, after, db.Dump("people"))
	})
}

func TestSQLIsCheckedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	db := sqltest.SQLite(t)
	p := intoTable(t, db, "codes", "", "key: [code]")
	p.sourceLines(`{"id":1,"code":"ab"}`, `{"id":2,"code":"AB"}`)
	p.jetferry("run").exits(1).says(`CREATE TABLE "codes"`, `PRIMARY KEY ("code")`)
	db.Exec("CREATE TABLE codes (id int, code text COLLATE NOCASE)")
	index := `CREATE UNIQUE INDEX "codes_code_unique" ON "codes" ("code");`
	p.jetferry("run").exits(1).says(index)
	assert.Empty(t, db.Dump("codes"))
	db.Exec(index)
	p.jetferry("run").is(3, counts{"created": 1, "failed": 1})
	assert.Equal(t, "collision", p.failure("m").Error.Category)
}

func TestSQLSelfReferencesAcrossBatches(t *testing.T) {
	t.Parallel()
	const rows = 2000
	lines := []string{`{"id":1}`}
	for id := 2; id <= rows; id++ {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"up":%d}`, id, id/2))
	}
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE tree (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE)", "CREATE INDEX ups ON tree (up)")
		p := intoTable(t, db, "tree", "")
		p.sourceLines(lines...)
		p.jetferry("run").is(0, counts{"created": rows})
		p.jetferry("rollback", "m").is(0, counts{"deleted": rows})
		assert.Empty(t, db.Dump("tree"))
	})
}

func TestSQLDatesDoNotDependOnTheTimeZone(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for _, table := range []string{"a", "b"} {
			db.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, day date, wall " + db.Pick("timestamp", "datetime(6)", "datetime") +
				", at " + db.Pick("timestamptz", "timestamp(6) NULL", "timestamp") + ")")
		}
		// Denver's clocks skipped this hour.
		db.Exec("INSERT INTO a VALUES (1, '2024-07-01', '2024-03-10 02:30:00.123456', '2024-07-01 23:30:00.000001')")
		p := newProject(t, `
migrations:
	m:
		source: {sql: {url: "${DB}", table: a}}
		identity: .id
		destinations: {db: {sql: {url: "${DB}", table: b}}}
`, "DB="+db.URL)
		p.with("TZ=Asia/Kolkata", "PGTZ=Asia/Kolkata").jetferry("run").is(0, counts{"created": 1})
		assert.Equal(t, db.Dump("a"), db.Dump("b"))
		denver := p.with("TZ=America/Denver", "PGTZ=America/Denver")
		denver.jetferry("run").is(0, counts{"unchanged": 1})
		denver.jetferry("run", "--update").is(0, counts{"updated": 1})
		assert.Equal(t, db.Dump("a"), db.Dump("b"))
	})
}

func TestSQLCrash(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][]string{
		"given keys":     {"", "map: '{id, number: .id, name}'"},
		"generated keys": {"generated: true", "map: '{number: .id, name}'"},
		"match":          {"generated: true", "map: '{number: .id, name}'", "match: [number]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
				// Generated keys have the most to lose between batches, so they get more than one.
				items := map[bool]int{true: 1000, false: 150}[name == "generated keys"]
				// No unique index on number, so that a doubled row would show.
				db.Exec("CREATE TABLE r (id "+db.Serial()+", number int, name text, price decimal(5, 2))", "CREATE INDEX numbers ON r (number)")
				var theirs []string
				for id := 3; id <= items+20; id += 3 {
					if id > items || name != "generated keys" {
						theirs = append(theirs, fmt.Sprintf("(%d, %[1]d, 'theirs', 1.50)", id))
					}
				}
				db.Exec("INSERT INTO r "+db.Pick("OVERRIDING SYSTEM VALUE ", "", "")+"VALUES "+strings.Join(theirs, ", "), db.Pick("SELECT setval('r_id_seq', 2000)", "DO 0", "SELECT 0"))
				crashTest(t, crashTarget{
					project: intoTable(t, db, "r", settings[0], settings[1:]...), items: items, rounds: 2,
					snapshot: func() string { return strings.Join(db.Dump("r"), "\n") },
					names: func() map[int]string {
						names := map[int]string{}
						for _, line := range db.Rows(fmt.Sprint("SELECT number, name FROM r WHERE number <= ", items)) {
							digits, name, _ := strings.Cut(line, "|")
							number, err := strconv.Atoi(digits)
							require.NoError(t, err)
							require.Empty(t, names[number], "number %d is there twice", number)
							names[number] = name
						}
						return names
					},
				})
			})
		})
	}
}

var chinookTables = []struct {
	name, identity, key, columns, theirs string
	rows                                 int
}{
	{"Track", ".TrackId", "TrackId", `"TrackId" int PRIMARY KEY, "Name" varchar(200) NOT NULL, "AlbumId" int, "MediaTypeId" int NOT NULL, "GenreId" int,
		"Composer" varchar(220), "Milliseconds" int NOT NULL, "Bytes" int, "UnitPrice" decimal(10, 2) NOT NULL`, "1, 'theirs', NULL, 9, NULL, NULL, 9, NULL, 9.90", 3503},
	{"Customer", ".CustomerId", "CustomerId", `"CustomerId" int PRIMARY KEY, "FirstName" varchar(40) NOT NULL, "LastName" varchar(20) NOT NULL, "Company" varchar(80),
		"Address" varchar(70), "City" varchar(40), "State" varchar(40), "Country" varchar(40), "PostalCode" varchar(10), "Phone" varchar(24), "Fax" varchar(24),
		"Email" varchar(60) NOT NULL UNIQUE, "SupportRepId" int`, "2, 'The', 'Irs', '', '', '', '', '', '007', NULL, NULL, 'theirs', NULL", 59},
	{"PlaylistTrack", "[.PlaylistId, .TrackId]", "PlaylistId, TrackId", `"PlaylistId" int, "TrackId" int, PRIMARY KEY ("PlaylistId", "TrackId"),
		FOREIGN KEY ("TrackId") REFERENCES "Track" ("TrackId") ON DELETE CASCADE`, "1, 1", 8715},
}

func TestChinookFromSQLiteToPostgreSQLToMariaDB(t *testing.T) {
	t.Parallel()
	chain := []*sqltest.DB{chinook(t), sqltest.Postgres(t), sqltest.MariaDB(t)}
	definition, before := "migrations:\n", map[string][]string{}
	var previous string
	var created, undone []counts
	for i, db := range chain[1:] {
		for _, table := range chinookTables {
			name, quoted := fmt.Sprint(db.Pick("postgres", "mysql", "sqlite"), "-", table.name), sqlite.Dialect.Quote(table.name)
			db.Exec("CREATE TABLE "+quoted+" ("+table.columns+")", "INSERT INTO "+quoted+" VALUES ("+table.theirs+")")
			before[name] = db.Dump(table.name)
			definition += fmt.Sprintf("\t%s:\n\t\tsource: {sql: {url: %q, table: %s}}\n\t\tidentity: '%s'\n\t\tdepends_on: [%s]\n", name, chain[i].URL, table.name, table.identity, previous)
			definition += fmt.Sprintf("\t\tdestinations: {db: {key: [%s], sql: {url: %q, table: %s}}}\n", table.key, db.URL, table.name)
			previous = name
			created = append(created, counts{"created": table.rows - 1, "updated": 1})
			undone = append([]counts{{"deleted": table.rows - 1, "restored": 1}}, undone...)
		}
	}
	p := newProject(t, definition)
	p.jetferry("run").is(0, created...)
	for _, table := range chinookTables {
		all := "SELECT * FROM " + sqlite.Dialect.Quote(table.name) + " ORDER BY 1, 2"
		want := chain[0].Rows(all)
		require.Len(t, want, table.rows)
		for _, db := range chain[1:] {
			require.Equal(t, want, db.Rows(all))
		}
	}
	p.jetferry("rollback", "--all").is(0, undone...)
	for _, db := range chain[1:] {
		for _, table := range chinookTables {
			assert.Equal(t, before[fmt.Sprint(db.Pick("postgres", "mysql", "sqlite"), "-", table.name)], db.Dump(table.name))
		}
	}
}
