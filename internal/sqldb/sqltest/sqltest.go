// Package sqltest gives each test a database of its own on a real server. A test binary
// starts each server once, on loopback and in a temporary folder.
package sqltest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/sqlite"
)

// A DB is an empty database, and one session in it.
type DB struct {
	Dialect sqldb.Dialect
	URL     string

	t    testing.TB
	conn sqldb.Conn
}

// Each runs a test on every kind of database, side by side.
func Each(t *testing.T, test func(t *testing.T, db *DB)) {
	each(t, map[string]func(testing.TB) *DB{"PostgreSQL": Postgres, "SQLite": SQLite}, test)
}

// EachServer leaves out SQLite.
func EachServer(t *testing.T, test func(t *testing.T, db *DB)) {
	each(t, map[string]func(testing.TB) *DB{"PostgreSQL": Postgres}, test)
}

// EachMySQL runs a test on MariaDB and on MySQL.
func EachMySQL(t *testing.T, test func(t *testing.T, db *DB)) {
	each(t, map[string]func(testing.TB) *DB{}, test)
}

func each(t *testing.T, kinds map[string]func(testing.TB) *DB, test func(t *testing.T, db *DB)) {
	kinds["MariaDB"], kinds["MySQL"] = MariaDB, MySQL
	for name, open := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

// Postgres returns a database on PostgreSQL.
func Postgres(t testing.TB) *DB { return PostgresWith(t, "") }

// LogicalPostgres returns a database on a PostgreSQL that allows logical replication.
func LogicalPostgres(t testing.TB) *DB { return logical.database(t, "postgresql", "") }

// MariaDB returns a database on MariaDB.
func MariaDB(t testing.TB) *DB {
	return mariaDB.database(t, "mariadb-server", " CHARACTER SET utf8mb4")
}

// PostgresWith returns a database on PostgreSQL that is created with these options.
func PostgresWith(t testing.TB, options string) *DB {
	return postgreSQL.database(t, "postgresql", " "+options)
}

// MySQL returns a database on Oracle's MySQL, whose mysqld is on the PATH or named by JETFERRY_TEST_MYSQLD.
func MySQL(t testing.TB) *DB { return mySQL.database(t, "mysql-server 8.4", " CHARACTER SET utf8mb4") }

// LoggedMariaDB returns a database on a MariaDB that keeps a binary log of rows.
func LoggedMariaDB(t testing.TB) *DB {
	return loggedMariaDB.database(t, "mariadb-server", " CHARACTER SET utf8mb4")
}

// LoggedMySQL returns a database on a MySQL that keeps its binary log as it does by default, with no GTIDs.
func LoggedMySQL(t testing.TB) *DB {
	return loggedMySQL.database(t, "mysql-server 8.4", " CHARACTER SET utf8mb4")
}

// SQLite returns a database in a file whose name needs escaping.
func SQLite(t testing.TB) *DB { return sqliteWith(t, nil) }

// SQLiteCopy returns a copy of a SQLite file.
func SQLiteCopy(t testing.TB, original string) *DB {
	data, err := os.ReadFile(original)
	require.NoError(t, err)
	return sqliteWith(t, data)
}

func sqliteWith(t testing.TB, data []byte) *DB {
	path := filepath.Join(t.TempDir(), "a test?%41.db")
	require.NoError(t, os.WriteFile(path, data, 0o644))
	return Open(t, "sqlite:"+path)
}

// Open starts a session in a database that exists.
func Open(t testing.TB, url string) *DB {
	dialect, _ := dialects.Of(url)
	conn, err := connect(url)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	db := &DB{Dialect: dialect, URL: url, t: t, conn: conn}
	db.Exec(db.Pick("SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET bytea_output = 'hex'; SET extra_float_digits = 3",
		"SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES')", "PRAGMA synchronous = OFF"))
	return db
}

// Lacking skips a test for want of something, or fails it if CI is true.
func Lacking(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

var databases atomic.Int32

func (s *server) database(t testing.TB, packageName, options string) *DB {
	s.once.Do(func() {
		s.program = s.find()
		if s.program != "" {
			s.err = s.start()
		}
	})
	if s.program == "" {
		Lacking(t, packageName+" is not installed")
	}
	require.NoError(t, s.err)
	name := fmt.Sprint("test", databases.Add(1))
	require.NoError(t, s.administer("CREATE DATABASE "+name+options))
	return Open(t, s.base+name)
}

// InZone returns the URL with which the server's time zone is this many hours east of UTC.
func (db *DB) InZone(hours int) string {
	return db.URL + db.Pick("?timezone="+url.QueryEscape(fmt.Sprintf("Etc/GMT%+d", -hours)), "?time_zone="+url.QueryEscape(fmt.Sprintf("'%+03d:00'", hours)), "")
}

// Locale builds a locale such as de_DE for PostgreSQL, and returns its full name.
func (db *DB) Locale(name string) string {
	if _, err := os.Stat("/usr/share/i18n/locales/" + name); err != nil {
		Lacking(db.t, "the package locales is not installed")
	}
	require.NoError(db.t, postgreSQL.run("localedef", "-i", name, "-f", "UTF-8", postgreSQL.Path(name+".UTF-8")))
	return name + ".UTF-8"
}

// Disconnect ends every other session in this database.
func (db *DB) Disconnect() {
	if db.Dialect == postgres.Dialect {
		db.Exec("SELECT pg_terminate_backend(pid, 200) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
		return
	}
	for _, id := range db.Rows("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()") {
		_ = db.conn.Exec(context.Background(), "KILL "+id) // It may have ended since.
	}
}

// Pick chooses a text by dialect.
func (db *DB) Pick(forPostgres, forMySQL, forSQLite string) string {
	return map[sqldb.Dialect]string{postgres.Dialect: forPostgres, mysql.Dialect: forMySQL, sqlite.Dialect: forSQLite}[db.Dialect]
}

// Serial declares a primary key that the database assigns.
func (db *DB) Serial() string {
	return db.Pick("bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "bigint AUTO_INCREMENT PRIMARY KEY", "integer PRIMARY KEY")
}

// Exec runs statements, in which "names" are quoted the same way on every database.
func (db *DB) Exec(statements ...string) {
	db.t.Helper()
	for _, statement := range statements {
		require.NoError(db.t, db.conn.Exec(context.Background(), statement), statement)
	}
}

// Rows returns the result of a query, with | between cells and NULL spelled out.
func (db *DB) Rows(query string) (lines []string) {
	db.t.Helper()
	require.NoError(db.t, db.conn.Query(context.Background(), query, nil, func(row []sqldb.Cell) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = sqldb.CellText(cell)
			if cell == nil {
				cells[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}), query)
	return lines
}

// Dump returns all rows of a table, sorted, and on SQLite with their storage classes.
func (db *DB) Dump(table string) []string {
	db.t.Helper()
	columns := "*"
	if db.Dialect == sqlite.Dialect {
		columns = db.Rows(`SELECT group_concat(format('quote("%w"), hex("%w")', name, name)) FROM pragma_table_info('` + table + `')`)[0]
	}
	return slices.Sorted(slices.Values(db.Rows("SELECT " + columns + " FROM " + sqlite.Dialect.Quote(table))))
}
