package sqldest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func ignoringCase(_ *Config, o *connector.Options) { o.IgnoreCase = true }

// ids gives the id of the row that each match finds, or null.
func (s subject) ids(matches ...string) (ids []string) {
	s.Helper()
	for _, record := range s.succeed(s.read(matches...)) {
		ids = append(ids, show(record["id"]))
	}
	return ids
}

func (s subject) sameName(a, b string) bool {
	names, err := s.d.Canonical(s.Context(), objects(a, b))
	require.NoError(s, err)
	require.Nil(s, names[0].Failure)
	require.Nil(s, names[1].Failure)
	return names[0].Text == names[1].Text
}

func TestMatchIgnoresCase(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		types := db.Pick("text|varchar(20)|char(20)",
			"varchar(20)|char(20)|text COLLATE utf8mb4_bin|varchar(20) COLLATE utf8mb4_turkish_ci|varchar(20) CHARACTER SET latin1", "text|text COLLATE NOCASE|")
		for n, columnType := range strings.Split(types, "|") {
			table := fmt.Sprint("people", n)
			db.Exec(fmt.Sprintf("CREATE TABLE %s (id %s, email %s)", table, db.Serial(), columnType),
				"INSERT INTO "+table+" (email) VALUES ('U7@I.com'), ('ÉMILE'), ('rene'), ('Twin'), ('tWIN'), (NULL)")
			s := open(t, db.URL, table, matching("email"), ignoringCase)

			assert.Equal(t, []string{"1", "1", "3", "null"}, s.ids(`{"email": "u7@i.com"}`, `{"email": "U7@I.COM"}`, `{"email": "RENE"}`, `{"email": "emile"}`), columnType)
			assert.Equal(t, []string{"1", "2", "null", "3"}, s.ids(`{"email": "u7@i.com"}`, `{"email": "émile"}`, `{"email": "RENÉ"}`, `{"id": 3}`), columnType)
			s.fail(s.read(`{"email": "Twin"}`, `{"email": "rene"}`), "collision: 2 rows", "")

			assert.True(t, s.sameName(`{"email": "U7é"}`, `{"email": "u7É"}`), columnType)
			assert.False(t, s.sameName(`{"email": "é"}`, `{"email": "e"}`), columnType)

			s.succeed(s.write(`{"email": "émile"}`, `{"email": "new"}`))
			assert.Equal(t, []string{"2|émile", "7|new"}, db.Rows("SELECT id, rtrim(email) FROM "+table+" WHERE id IN (2, 7) ORDER BY id"), columnType)
		}
	})
}

func TestIgnoreCaseLeavesKeysAndOtherTypes(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		const team = "0b9f6c1e-52aa-4c7d-8e3f-0123456789ab"
		uuid, bytes := db.Pick("uuid", "char(36)", "text"), db.Pick("bytea", "varbinary(9)", "blob")
		db.Exec("CREATE TABLE tags (id " + db.Serial() + ", site integer, team " + uuid + ", day date, code " + bytes + ", name varchar(20))")
		s := open(t, db.URL, "tags", matching("name", "site", "team", "day", "code"), ignoringCase)
		tag := func(name string, site, day int, code string) string {
			return fmt.Sprintf(`{"name": %q, "site": %d, "team": %q, "day": "2024-01-0%d", "code": %q}`, name, site, team, day, code)
		}
		// The bytes are abc and ABC.
		s.succeed(s.write(tag("Go", 1, 1, "YWJj"), tag("Go", 2, 1, "YWJj"), tag("Go", 1, 2, "YWJj")))
		assert.Equal(t, []string{"1", "2", "3", "null", "null"},
			s.ids(tag("GO", 1, 1, "YWJj"), tag("go", 2, 1, "YWJj"), tag("gO", 1, 2, "YWJj"), tag("go", 2, 2, "YWJj"), tag("go", 1, 1, "QUJD")))
		assert.True(t, s.sameName(tag("GO", 1, 1, "YWJj"), tag("go", 1, 1, "YWJj")))
		assert.False(t, s.sameName(tag("go", 1, 1, "YWJj"), tag("go", 1, 1, "QUJD")))

		db.Exec("CREATE TABLE codes (id "+db.Serial()+", code varchar(9)"+db.Pick("", " COLLATE utf8mb4_bin", "")+" UNIQUE, name varchar(9))",
			"INSERT INTO codes (code, name) VALUES ('A', 'x'), (NULL, 'keyless')")
		for _, match := range []string{"code", "name"} {
			s = open(t, db.URL, "codes", keyed("code"), matching(match), ignoringCase)
			s.d.config.Generated = false
			assert.False(t, s.sameName(`{"code": "a"}`, `{"code": "A"}`))
			assert.Equal(t, []string{"null", "1"}, s.ids(`{"code": "a"}`, `{"code": "A"}`))
		}
		s.fail(s.read(`{"name": "X"}`, `{"name": "KEYLESS"}`), "", "has no key")
	})
}

// A recorder lists the queries of a connection.
type recorder struct {
	sqldb.Conn
	queries []string
	args    [][]sqldb.Cell
}

func (r *recorder) Query(ctx context.Context, query string, args []sqldb.Cell, each func([]sqldb.Cell)) error {
	r.queries, r.args = append(r.queries, query), append(r.args, args)
	return r.Conn.Query(ctx, query, args, each)
}

func TestIgnoreCaseScansOnceOrUsesTheIndexInTheManual(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		var values, matches []string
		for n := range 1200 {
			values, matches = append(values, fmt.Sprintf("('U%d')", n)), append(matches, fmt.Sprintf(`{"email": "u%d"}`, n))
		}
		db.Exec("CREATE TABLE people (id "+db.Serial()+", email varchar(20))", "INSERT INTO people (email) VALUES "+strings.Join(values, ", "),
			"CREATE INDEX by_email ON people ("+db.Pick(`lower(email COLLATE "C")`, "email", "email COLLATE NOCASE")+")")
		transaction := open(t, db.URL, "people", matching("email"), ignoringCase).begin().(*tx)
		s := subject{t, transaction.d}
		read := func(matches ...string) ([]connector.Result, *recorder) {
			seen := &recorder{Conn: transaction.conn}
			transaction.conn = seen
			results, err := transaction.Read(t.Context(), s.requests(objects(matches...)))
			require.NoError(t, err)
			transaction.conn = seen.Conn
			return results, seen
		}

		for _, batch := range [][]string{matches, append(matches, `{"email": "é"}`)} {
			results, seen := read(batch...)
			for n := range matches {
				require.Equal(t, fmt.Sprint("U", n), results[n].Record["email"])
			}
			for _, query := range seen.queries[1:] {
				_, condition, _ := strings.Cut(query, " t ON ")
				assert.Regexp(t, `^t\..id. = `, condition)
			}
		}

		_, seen := read(matches[7])
		plan, err := sqldb.QueryText(t.Context(), transaction.conn, db.Pick("EXPLAIN ", "EXPLAIN ", "EXPLAIN QUERY PLAN ")+seen.queries[0], seen.args[0]...)
		require.NoError(t, err)
		assert.Regexp(t, db.Pick("Index Scan (using|on) by_email", " (ref|range) by_email by_email", "SEARCH.* by_email"), fmt.Sprint(plan))
	})
}
