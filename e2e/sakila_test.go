package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// copyOf is a project that `init` has written.
func copyOf(t testing.TB, from, to *sqltest.DB) *project {
	p := &project{t: t, dir: t.TempDir(), env: []string{"SOURCE_URL=" + from.URL, "DESTINATION_URL=" + to.URL}}
	p.start("jetferry", "init", ".", "--from", from.URL, "--to", to.URL).wait().exits(0)
	return p
}

func sakilaFile(t *testing.T, name string) string {
	if os.Getenv("SAKILA_DIR") == "" {
		t.Skip("SAKILA_DIR is not set")
	}
	return string(must(os.ReadFile(filepath.Join(os.Getenv("SAKILA_DIR"), name))))
}

var (
	delimiterLine = regexp.MustCompile(`(?m)^DELIMITER (\S+)\n`)
	ownerLine     = regexp.MustCompile(`(?m)^ALTER .* OWNER TO postgres;$|^GRANT .*;$|^REVOKE .*;$`)
	// These would leave the test's own database, or lose its way of quoting names.
	notForTests = regexp.MustCompile(`(?m)^(?:--.*|(?:DROP SCHEMA|CREATE SCHEMA|USE|SET .*SQL_MODE)\b.*;)$|\bsakila\.`)
)

// sakila runs Sakila's scripts as the mysql client would.
func sakila(t *testing.T) *sqltest.DB {
	script := sakilaFile(t, "sakila-mv-schema.sql") + sakilaFile(t, "sakila-mv-data.sql")
	script = "DELIMITER ;\n" + notForTests.ReplaceAllString(strings.ReplaceAll(script, "\r\n", "\n"), "")
	db := sqltest.MySQL(t)
	db.Exec("SET sql_mode = ''")
	delimiters := delimiterLine.FindAllStringSubmatch(script, -1)
	for i, part := range delimiterLine.Split(script, -1)[1:] {
		for statement := range strings.SplitSeq(part, delimiters[i][1]+"\n") {
			if strings.TrimSpace(statement) != "" {
				db.Exec(statement)
			}
		}
	}
	db.Exec("SET AUTOCOMMIT = 1")
	return db
}

// requireSameContents has each server print every value of a table, and compares the texts.
func requireSameContents(t *testing.T, mysql, postgres *sqltest.DB, table string) {
	var theirs, ours []string
	for _, column := range mysql.Rows("SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '" + table + "'") {
		name, kind, _ := strings.Cut(column, "|")
		their, our := "`%s`", `"%s"`
		switch kind {
		case "blob", "geometry":
			their, our = "lower(hex(`%s`))", `encode("%s", 'hex')`
		case "timestamp", "datetime":
			our = `to_char("%s", 'YYYY-MM-DD HH24:MI:SS')`
		case "tinyint":
			our = `"%s"::int`
		case "char":
			our = `rtrim("%s")`
		}
		theirs, ours = append(theirs, fmt.Sprintf(their, name)), append(ours, fmt.Sprintf(our, name))
	}
	sorted := func(db *sqltest.DB, columns []string) []string {
		return slices.Sorted(slices.Values(db.Rows("SELECT " + strings.Join(columns, ", ") + " FROM " + table)))
	}
	want, got := sorted(mysql, theirs), sorted(postgres, ours)
	require.NotEmpty(t, want, table)
	require.Len(t, got, len(want), table)
	for i := range want {
		require.Equal(t, want[i], got[i], table)
	}
}

func TestSakila(t *testing.T) {
	t.Parallel()
	from := sakila(t)
	tables := from.Rows("SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'")
	require.Len(t, tables, 16)

	t.Run("into an empty database", func(t *testing.T) {
		db := sqltest.Postgres(t)
		p := copyOf(t, from, db)
		p.jetferry("run").exits(0)
		for _, table := range tables {
			requireSameContents(t, from, db, table)
		}
		assert.Equal(t, []string{"22"}, db.Rows("SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated"))
		// PostgreSQL has no spatial index without an extension.
		assert.Equal(t, from.Rows("SELECT count(DISTINCT table_name, index_name) FROM information_schema.statistics WHERE table_schema = DATABASE() AND index_type <> 'SPATIAL'"),
			db.Rows("SELECT count(*) FROM pg_indexes WHERE schemaname = 'public'"))
		p.jetferry("compare").exits(0)

		assert.Equal(t, []string{"201"}, db.Rows("INSERT INTO actor (first_name, last_name) VALUES ('A', 'B') RETURNING actor_id"))
		assert.Equal(t, 1, p.jetferry("compare", "actor").exits(3).summary()[0]["extra"])
		db.Exec("DELETE FROM actor WHERE actor_id = 201")
		p.jetferry("rollback", "--all").exits(0)
		assert.Empty(t, objectsOf(db))
	})

	t.Run("into Pagila's schema", func(t *testing.T) {
		db := sqltest.Postgres(t)
		db.Exec(ownerLine.ReplaceAllString(sakilaFile(t, "pagila-schema.sql"), ""), "RESET search_path")
		before := objectsOf(db)
		p := copyOf(t, from, db)
		assert.Contains(t, p.jetferry("check").exits(1).stdout, "partition")

		// Pagila has no partition for Sakila's dates, and takes no payment without a rental.
		db.Exec("CREATE TABLE payment_rest PARTITION OF payment DEFAULT")
		p.jetferry("run").exits(3).says("rental_id")
		assert.Equal(t, from.Rows("SELECT count(*), sum(amount) FROM payment WHERE rental_id IS NOT NULL"), db.Rows("SELECT count(*), sum(amount) FROM payment"))
		for _, table := range []string{"actor", "city", "film_actor", "inventory", "rental", "staff", "store"} {
			requireSameContents(t, from, db, table)
		}
		compared := p.jetferry("compare", "customer", "film", "payment").exits(3).summary()
		assert.Equal(t, []int{599, 1000, 16044}, []int{compared[0]["equal"], compared[1]["equal"], compared[2]["equal"]})

		p.jetferry("rollback", "--all").exits(0)
		assert.ElementsMatch(t, before, slices.DeleteFunc(objectsOf(db), func(name string) bool { return strings.HasPrefix(name, "payment_rest") }))
		assert.Equal(t, []string{"0"}, db.Rows("SELECT (SELECT count(*) FROM country) + (SELECT count(*) FROM store) + (SELECT count(*) FROM language)"))
	})
}
