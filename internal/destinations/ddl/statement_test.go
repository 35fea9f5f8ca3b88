package ddl

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/sqlite"
)

func objectsIn(t *testing.T, dialect sqldb.Dialect, sql string) []string {
	all, err := parse(sql, dialect)
	require.NoError(t, err)
	return sqldb.Map(all, func(d definition) string { return objectText(d.object) })
}

func TestEachStatementNamesItsObject(t *testing.T) {
	assert.Equal(t, []string{
		"schema sales", "extension citext", "type sales.mood", "sequence n", `table sales."Order ""Items"""`, "view v",
		`index by_name on sales."Order ""Items"""`, "constraint Fk on t",
	}, objectsIn(t, postgres.Dialect, `
		-- it's; a comment
		CREATE SCHEMA IF NOT EXISTS Sales;; create extension citext;
		CREATE TYPE sales.mood AS ENUM ('a;b', E'it\'s;', $x$;'$x$);
		CREATE SEQUENCE n /* ; */;
		CREATE UNLOGGED TABLE sales."Order ""Items""" (id int GENERATED ALWAYS AS IDENTITY, name text DEFAULT '\');
		COMMENT ON COLUMN sales."Order ""Items""".name IS 'x';
		ALTER SEQUENCE n OWNED BY sales."Order ""Items""".id;
		CREATE VIEW v AS SELECT 1;
		CREATE UNIQUE INDEX BY_NAME ON ONLY sales."Order ""Items""" (name);
		ALTER TABLE ONLY t ADD CONSTRAINT "Fk" FOREIGN KEY (a, b) REFERENCES u (a, b)`))
	assert.Equal(t, []string{"table \"a`b\"", "index Words on Film"}, objectsIn(t, mysql.Dialect,
		"--\n# it's\nCREATE TABLE `a``b` (x text DEFAULT 'it\\'s;');\r\nCREATE FULLTEXT INDEX Words ON Film (x);\r\n"))
}

func TestWhatCannotBeUndoneIsRefusedWithItsLine(t *testing.T) {
	for sql, want := range map[string]string{
		"DROP TABLE t":                                          "could not undo",
		"INSERT INTO t VALUES (1)":                              "could not undo",
		"CREATE OR REPLACE VIEW v AS SELECT 1":                  "could not undo",
		"CREATE TEMPORARY TABLE u (id int)":                     "could not undo",
		"CREATE INDEX ON t (id)":                                "could not undo",
		"CREATE INDEX CONCURRENTLY i ON t (id)":                 "could not undo",
		"ALTER TABLE t ADD COLUMN x int":                        "could not undo",
		"ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES u":       "could not undo",
		"ALTER TABLE t ADD CONSTRAINT UNIQUE (id)":              "could not undo",
		"ALTER TABLE t ADD CONSTRAINT c UNIQUE (id), DROP name": "could not undo",
		"COMMENT ON TABLE theirs IS 'x'":                        "could not undo",
		"ALTER SEQUENCE theirs OWNED BY other.id":               "could not undo",
		"CREATE TABLE u AS SELECT * FROM t":                     "rows that nothing tracks",
		"CREATE TABLE T (other int)":                            "line 1 creates table t already",
		"CREATE TABLE u (name text DEFAULT 'x);":                "never closed",
		"/* CREATE TABLE u (id int);":                           "never closed",
		"CREATE TABLE u (\u00a0id int)":                         "invisible character U+00A0",
		"\ufeffCREATE TABLE u (id int)":                         "invisible character U+FEFF",
		"CREATE TYPE u AS ENUM ($$a);":                          "never closed",
	} {
		_, err := parse("CREATE TABLE t (id int);\n\n"+sql, postgres.Dialect)
		assert.ErrorContains(t, err, want, sql)
		assert.ErrorContains(t, err, "3: ", sql)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("CREATE TABLE \"a.b\".`c` (x text DEFAULT $a$;$a$); -- c\nCOMMENT ON TABLE c IS 'x'; CREATE INDEX i ON t (x)")
	f.Add("ALTER TABLE s.t ADD CONSTRAINT \"on\" CHECK (x IN (1, 2)); CREATE SCHEMA é")
	f.Fuzz(func(t *testing.T, sql string) {
		for _, dialect := range []sqldb.Dialect{postgres.Dialect, mysql.Dialect, sqlite.Dialect} {
			all, _ := parse(sql, dialect)
			for _, d := range all {
				// The destination has only the key and the text to go by.
				object, ok := parseObject(objectText(d.object))
				require.True(t, ok)
				require.Equal(t, d.object, object)
				again, err := parse(d.text, dialect)
				require.NoError(t, err)
				require.Len(t, again, 1)
				require.Equal(t, d.object, again[0].object)
				require.Equal(t, d.digest, again[0].digest)
			}
		}
	})
}
