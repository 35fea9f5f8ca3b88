package replication_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestCommitsNameTheirRows(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable, "CREATE TABLE pair (a int, v text, b text, PRIMARY KEY (a, b))", "CREATE TABLE other (id int)", "INSERT INTO t VALUES (0)")
	r := s.open("", []changelog.Table{{Name: "t", Key: []string{"id"}}, {Name: "pair", Key: []string{"b", "a"}}, {Name: "public.pair", Key: []string{"a"}}})
	assert.False(t, r.resumed)
	assert.Equal(t, "b", r.Coverage()[1].Key[0].Name)
	s.Exec("INSERT INTO t VALUES (1), (2)", "UPDATE t SET v = 'x' WHERE id = 1", "UPDATE t SET id = 3 WHERE id = 2", "DELETE FROM t WHERE id = 0",
		"INSERT INTO other VALUES (1)", "BEGIN; INSERT INTO t VALUES (4); ROLLBACK",
		"BEGIN; SAVEPOINT s; INSERT INTO t VALUES (5); ROLLBACK TO s; INSERT INTO pair VALUES (1, '', 'x'); COMMIT",
		"UPDATE pair SET b = ''", "INSERT INTO t VALUES (6); TRUNCATE t, other; INSERT INTO t VALUES (7)")
	mark := r.mark(false)
	commits := r.readTo(mark)
	require.Equal(t, []string{"0+1 0+2", "0+1", "0-2 0+3", "0-0", "1+x,1 2+1", "1-x,1 1+,1 2+1", "0*"}, spell(commits))
	for _, commit := range commits {
		assert.True(t, mark.Shows(commit))
		assert.WithinDuration(t, time.Now(), commit.Time, time.Hour)
	}
}

// streamed returns the column id of a table as a source reads it.
func (s *source) streamed(table string) (rows [][]sqldb.Cell) {
	ctx := s.t.Context()
	conn, err := s.target.Connect(ctx, sqldb.Access{})
	require.NoError(s.t, err)
	defer conn.Close()
	require.NoError(s.t, conn.BeginRead(ctx))
	require.NoError(s.t, conn.Stream(ctx, sqldb.Query{SQL: "SELECT id FROM " + table}, func([]*sqldb.Column) error { return nil }, func(row []sqldb.Cell) error {
		rows = append(rows, []sqldb.Cell{row[0]})
		return nil
	}))
	return rows
}

// checkKeys inserts, updates and deletes a row for each pair of a type and a value.
func (s *source) checkKeys(keys [][2]string) {
	var tables []string
	for i, key := range keys {
		tables = append(tables, fmt.Sprint("t", i))
		s.Exec(fmt.Sprintf("CREATE TABLE t%d (v text, id %s PRIMARY KEY)", i, key[0]))
	}
	r := s.open("", byID(tables...))
	for i, key := range keys {
		s.Exec(fmt.Sprintf("INSERT INTO t%d VALUES ('', %s)", i, key[1]))
		want := s.streamed(tables[i])[0]
		s.Exec("UPDATE "+tables[i]+" SET v = 'x'", "DELETE FROM "+tables[i])
		changes := sqldb.Map(r.readTo(r.mark(false)), func(c changelog.Commit) []changelog.Change { return c.Changes })
		assert.Equal(s.t, [][]changelog.Change{{{Table: i, Key: want}}, {{Table: i, Key: want}}, {{Table: i, Key: want, Removed: true}}}, changes, key)
	}
}

// incompressible is a text that is stored out of line, and just fits an index.
const incompressible = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 80) n)"

func TestKeysAreAsTheSourceReadsThem(t *testing.T) {
	t.Parallel()
	s := newSource(t, "CREATE EXTENSION citext", "CREATE TYPE mood AS ENUM ('so so')", "CREATE DOMAIN moment AS timestamptz")
	s.checkKeys([][2]string{
		{"timestamptz", "'2024-03-04 05:06:07.089+02'"}, {"timestamp", "'0044-03-04 05:06 BC'"}, {"date", "'2024-03-04'"}, {"moment", "'2024-03-04Z'"},
		{"interval", "'1 year -2 days 3 seconds'"}, {"bytea", `'\x00ff5c27'`}, {"numeric", "1.500"}, {"float8", "0.1::float8 + 0.2::float8"},
		{"money", "1234.5"}, {"citext", "'Émile'"}, {"char(5)", "'a'"}, {"text", "''"}, {"text", incompressible}, {"mood", "'so so'"},
		{"uuid", "gen_random_uuid()"}, {"boolean", "true"}, {"timestamptz[]", "'{2024-03-04Z}'"},
	})
	assert.Equal(t, []string{"t"}, s.Rows("SELECT pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE relname = 't12'"))
}

func encoded(t *testing.T, encoding string) *source {
	db := sqltest.LogicalPostgres(t)
	db.Exec("CREATE DATABASE " + db.Rows("SELECT current_database()")[0] + "_encoded TEMPLATE template0 ENCODING " + encoding)
	return sourceIn(t, sqltest.Open(t, db.URL+"_encoded"))
}

func TestKeysInOtherEncodings(t *testing.T) {
	t.Parallel()
	for encoding, value := range map[string]string{"LATIN1": "'Émile'", "SQL_ASCII": `convert_from('\xc9c3a9', 'SQL_ASCII')`} {
		s := encoded(t, encoding)
		s.checkKeys([][2]string{{"text", value}})
		s.Exec(`CREATE TABLE "é" ("ü" int PRIMARY KEY)`)
		r := s.open("", []changelog.Table{{Name: "é", Key: []string{"ü"}}})
		s.Exec(`INSERT INTO "é" VALUES (1)`)
		assert.Equal(t, []string{"0+1"}, r.changes())
	}
}

func TestARowThatTheServerCannotSendHasARemedy(t *testing.T) {
	t.Parallel()
	s := encoded(t, "WIN1252")
	s.Exec(plainTable)
	r := s.open("", byID("t"))
	s.Exec(`INSERT INTO t VALUES (1, convert_from('\x81', 'WIN1252'))`, "DELETE FROM t")
	err := r.failure()
	require.ErrorContains(t, err, "no equivalent")
	s.await("SELECT 1 FROM pg_replication_slots WHERE NOT active AND slot_name = '" + s.name + "'")
	s.follow(err.Error())
	r = s.open(r.at, byID("t"))
	assert.False(t, r.resumed)
	assert.Empty(t, r.changes())
}

func TestAFullIdentityGivesAnyKey(t *testing.T) {
	t.Parallel()
	s := newSource(t, "CREATE TABLE t (gone int, v int, id text)", "ALTER TABLE t DROP gone, REPLICA IDENTITY FULL, ALTER id SET STORAGE EXTERNAL")
	r := s.open("", byID("t"))
	long := strings.Repeat("x", 10_000)
	s.Exec("INSERT INTO t VALUES (1, '"+long+"')", "UPDATE t SET v = 2", "UPDATE t SET id = 'a'", "UPDATE t SET id = NULL")
	assert.Equal(t, []string{"0+" + long, "0+" + long, "0-" + long + " 0+a", "0*"}, r.changes())
}

func TestAHugeTransactionIsOneChange(t *testing.T) {
	t.Parallel()
	s := newSource(t, "CREATE TABLE huge (id int)", "ALTER TABLE huge REPLICA IDENTITY FULL", plainTable)
	r := s.open("", byID("huge", "t"))
	s.Exec(fmt.Sprintf("INSERT INTO t VALUES (1); INSERT INTO huge SELECT generate_series(1, %d)", changelog.MaxKeys+10), "INSERT INTO huge VALUES (0)")
	assert.Equal(t, []string{"1+1 0*", "0+0"}, r.changes())
}

func TestALostConnectionIsTransient(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable)
	r := s.open("", byID("t"))
	s.Disconnect()
	s.Exec("INSERT INTO t VALUES (1)")
	assert.Equal(t, []string{"0+1"}, r.changes(), "no connection has to last from Open to Read")
	s.Disconnect()
	assert.ErrorAs(t, r.failure(), new(*retry.Transient))
}
