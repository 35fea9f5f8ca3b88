package e2e

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestInitCopiesEveryDatabaseIntoEveryOther(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, from *sqltest.DB) {
		columns := samplesOf(t.Name()[strings.LastIndex(t.Name(), "/")+1:])
		createSamples(from, columns)
		createShop(from)
		samples, shop := printedSamples(from, len(columns)), printedShop(from)
		sqltest.Each(t, func(t *testing.T, to *sqltest.DB) {
			p := &project{t: t, dir: t.TempDir(), env: []string{"SOURCE_URL=" + from.URL, "DESTINATION_URL=" + to.URL}}
			assert.Contains(t, p.jetferry("init", "--from", from.URL, "--to", to.URL).exits(0).stdout, "views: recent")
			written := p.read("jetferry.yaml") + p.read("tables.sql") + p.read("constraints.sql")
			t.Log(written)
			assert.NotContains(t, written, "://")
			p.jetferry("run").exits(0)

			for i, got := range printedSamples(to, len(columns)) {
				for row := range got {
					_, others := columns[i].sample(row)
					assert.Contains(t, append(sqldb.Map(others, plainCell), samples[i][row]), got[row], "c%d %s", i, columns[i].declared)
				}
			}
			assert.Equal(t, shop, printedShop(to))
			checkShopConstraints(t, to)
		})
	})
}

// printedSamples gives each column's cells as the server prints them, in one spelling.
func printedSamples(db *sqltest.DB, columns int) (cells [][]string) {
	for i := range columns {
		rows := db.Rows("SELECT " + db.Dialect.SelectExact(fmt.Sprint("c", i)) + " FROM samples ORDER BY id")
		cells = append(cells, sqldb.Map(rows, plainCell))
	}
	return cells
}

func printedShop(db *sqltest.DB) (rows []string) {
	for _, query := range []string{
		`SELECT "the key", "select" FROM "Odd ""name"". ${x}"`,
		`SELECT id, parent, kind, code, state, amount, twice, shout, smile FROM "order"`,
		`SELECT ` + db.Dialect.SelectExact("made") + ` FROM "order"`,
		`SELECT line, n FROM log`,
	} {
		rows = append(rows, slices.Sorted(slices.Values(sqldb.Map(db.Rows(query), plainCell)))...)
	}
	return rows
}

var printedTime = regexp.MustCompile(`^(\d+-\d\d-\d\d)?[T ]?(-?\d+:\d\d:\d\d)(?:\.0+|(\.\d*[1-9])0*)?(?:Z|\+00)?$`)

// plainCell gives the spellings of one value the same text. It shares no code with the conversions that it checks.
func plainCell(text string) string {
	if data, err := hex.DecodeString(strings.TrimPrefix(text, `\x`)); err == nil && strings.HasPrefix(text, `\x`) {
		text = string(data)
	}
	if n, isNumber := new(big.Rat).SetString(strings.TrimLeft(text, "0")); isNumber && text != "007" {
		return n.RatString()
	}
	switch {
	case text == "t":
		return "1"
	case text == "f", text != "" && strings.Trim(text, "0") == "":
		return "0"
	case strings.HasPrefix(text, "{") || strings.HasPrefix(text, "["):
		return strings.NewReplacer(": ", ":", ", ", ",").Replace(text)
	}
	return printedTime.ReplaceAllString(text, "$1 $2$3")
}

// checkShopConstraints uses the copy as an application would.
func checkShopConstraints(t *testing.T, db *sqltest.DB) {
	db.Exec(`INSERT INTO "order" (code) VALUES ('new')`, `INSERT INTO "Odd ""name"". ${x}" ("the key") VALUES ('b')`)
	// SQLite cannot be told that the id 3 has been used.
	assert.Equal(t, []string{db.Pick("4", "4", "3") + "|new|-1|-2"}, db.Rows(`SELECT id, state, amount, twice FROM "order" WHERE code = 'new' AND made > '2020-01-01'`))
	assert.Equal(t, []string{"it's; --"}, db.Rows(`SELECT "select" FROM "Odd ""name"". ${x}" WHERE "the key" = 'b'`))

	target, err := dialects.Parse(db.URL, "")
	require.NoError(t, err)
	conn, err := target.Connect(t.Context(), sqldb.Access{Write: true, Timeout: patience})
	require.NoError(t, err)
	defer conn.Close()
	for _, change := range []string{"code = 'y'", "code = ''", "code = NULL", "state = 'lost'", "amount = 101", "parent = 99", "kind = 'B'"} {
		var refusal *sqldb.Refusal
		assert.ErrorAs(t, conn.Exec(t.Context(), "UPDATE "+db.Dialect.Quote("order")+" SET "+change+" WHERE id = 1"), &refusal, change)
	}
	db.Exec(`DELETE FROM "Odd ""name"". ${x}" WHERE "the key" = 'a'`)
	assert.Equal(t, []string{"new", "y"}, db.Rows(`SELECT code FROM "order" ORDER BY code`))
	assert.Len(t, db.Rows(db.Pick("SELECT 1 FROM pg_indexes WHERE indexname = 'by_amount'",
		"SELECT DISTINCT 1 FROM information_schema.statistics WHERE table_schema = DATABASE() AND index_name = 'by_amount'",
		"SELECT 1 FROM sqlite_schema WHERE name = 'by_amount'")), 1)
}

func TestInitTakesPathsFromWhereItRunsAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	p := &project{t: t, dir: t.TempDir()}
	p.write("old.db", "")
	sqltest.Open(t, "sqlite:"+p.path("old.db")).Exec("CREATE TABLE a (id integer PRIMARY KEY)", "CREATE TABLE b (x)", "INSERT INTO a VALUES (7)")
	copyInto := func(to string, flags ...string) result {
		return p.start("jetferry", append([]string{"init", "copy", "--from", "sqlite:old.db", "--to", to}, flags...)...).wait()
	}
	copyInto("sqlite:./old.db").exits(2).says("the same database")
	copyInto("sqlite:new.db", "--tables", "a,c*").exits(2).says(`--tables "c*" matches no table`)
	p.jetferry("init", "copy", "--tables", "a").exits(2).says("both --from and --to")
	assert.NoDirExists(t, p.path("copy"))

	printed := copyInto("sqlite:new.db", "--exclude", "b").exits(0).stdout
	assert.NoFileExists(t, p.path("new.db"))
	copyInto("sqlite:new.db").exits(1).says("jetferry.yaml exists, so nothing was written")
	var exported []string
	for _, m := range regexp.MustCompile(`export (\S+)`).FindAllStringSubmatch(printed, -1) {
		exported = append(exported, m[1])
	}
	(&project{t, p.path("copy"), exported}).jetferry("run").exits(0)
	assert.Equal(t, []string{"a|7"}, sqltest.Open(t, "sqlite:"+p.path("new.db")).Rows("SELECT name, id FROM sqlite_schema, a"))
}

func TestTheTableOfferedHasTheSourcesTypes(t *testing.T) {
	t.Parallel()
	from, to := sqltest.MariaDB(t), sqltest.Postgres(t)
	from.Exec("CREATE TABLE t (id smallint unsigned PRIMARY KEY, price decimal(6, 2), size enum('s', 'm'), unset date, code char(3))",
		"INSERT INTO t VALUES (1, 2, 's', NULL, 'abc')")
	p := newProject(t, `
database:
	from: ${FROM}
	to: ${TO}
	tables:
		t: {key: id, map: '{id, cost: .price, size, unset, code: (.code + "-long")}'}
`, "FROM="+from.URL, "TO="+to.URL)
	const offered = `CREATE TYPE "t_size" AS ENUM ('s', 'm');
CREATE TABLE "t" (
  "id" integer NOT NULL,
  "code" text,
  "cost" numeric(6, 2),
  "size" "t_size",
  "unset" date,
  PRIMARY KEY ("id")
);`
	p.jetferry("run").exits(1).says(offered)
	to.Exec(offered)
	p.jetferry("run").exits(0)
	assert.Equal(t, []string{"1|abc-long|2.00|s|NULL"}, to.Dump("t"))
}
