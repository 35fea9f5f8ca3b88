package replication_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
)

func (s *source) published() []string {
	return s.Rows("SELECT tablename FROM pg_publication_tables WHERE pubname = '" + s.name + "' ORDER BY 1")
}

func TestUnloggedTablesStayWritableAndTheirRemediesWork(t *testing.T) {
	t.Parallel()
	s := newSource(t, "CREATE TABLE keyless (id int)", "CREATE TABLE other_key (id int, k serial PRIMARY KEY)",
		"CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)", "CREATE UNLOGGED TABLE fast (id int PRIMARY KEY)",
		"CREATE TABLE none (id int PRIMARY KEY); ALTER TABLE none REPLICA IDENTITY NOTHING",
		"CREATE TABLE unindexed (id int NOT NULL); CREATE UNIQUE INDEX i ON unindexed (id); ALTER TABLE unindexed REPLICA IDENTITY USING INDEX i; DROP INDEX i",
		"CREATE TABLE included (id int, k serial, PRIMARY KEY (k) INCLUDE (id))",
		"CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent)",
		"CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT")
	names := []string{"keyless", "other_key", "deferred", "fast", "none", "unindexed", "included", "parent", "parted"}
	write := func() {
		for _, name := range names {
			s.Exec(fmt.Sprintf("INSERT INTO %[1]s VALUES (1); UPDATE %[1]s SET id = 2; DELETE FROM %[1]s", name))
		}
	}
	r := s.open("", byID(names...))
	assert.Empty(t, s.published())
	write()
	assert.Empty(t, r.changes())
	for _, coverage := range r.Coverage() {
		s.follow(coverage.Unlogged)
	}
	r.requireReopen()

	r = s.open(r.at, byID(names...))
	write()
	changes := r.changes()
	require.Len(t, changes, len(names))
	for i, line := range changes {
		assert.Equal(t, fmt.Sprintf("%[1]d+1 %[1]d-1 %[1]d+2 %[1]d-2", i), line, names[i])
	}
}

func TestWhatNoLogCovers(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable, "CREATE VIEW v AS TABLE t", "CREATE MATERIALIZED VIEW m AS TABLE t", "CREATE TABLE no_id (k int PRIMARY KEY)",
		"CREATE TABLE computed (k int, id int GENERATED ALWAYS AS (k + 1) STORED PRIMARY KEY)",
		"CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w",
		"CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE FOREIGN TABLE f PARTITION OF parted DEFAULT SERVER far")
	coverage := s.open("", byID("v", "m", "no_id", "computed", "parted", "absent")).Coverage()
	for i, want := range []string{"public.v is a view", "public.m is a view", "no column id", "is generated", "public.f is a view, a foreign table", "no table absent"} {
		assert.Contains(t, coverage[i].Unlogged, want)
	}
	assert.Empty(t, s.published())
}

// From version 18, the server refuses updates if such a table is published.
func TestAGeneratedColumnInTheIdentityLeavesATableWritable(t *testing.T) {
	t.Parallel()
	s := newSource(t, "CREATE TABLE t (id int, next int GENERATED ALWAYS AS (id + 1) STORED)", "ALTER TABLE t REPLICA IDENTITY FULL")
	r := s.open("", byID("t"))
	s.Exec("INSERT INTO t VALUES (1); UPDATE t SET id = 2")
	if unlogged := r.Coverage()[0].Unlogged; unlogged != "" {
		assert.Contains(t, unlogged, "REPLICA IDENTITY USING INDEX")
	} else {
		assert.Equal(t, []string{"0+1 0-1 0+2"}, r.changes())
	}
}

func TestATableThatLosesItsKeyIsUnpublished(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable, "INSERT INTO t VALUES (1)")
	r := s.open("", byID("t"))
	s.Exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
	r.requireReopen()
	assert.NotEmpty(t, s.open(r.at, byID("t")).Coverage()[0].Unlogged)
	s.Exec("UPDATE t SET v = 'x'")
}

func TestPartitionsAndChildrenCountForTheirTable(t *testing.T) {
	t.Parallel()
	s := newSource(t, "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)",
		"CREATE TABLE low (v text, id int NOT NULL); ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10)",
		"CREATE TABLE high PARTITION OF t DEFAULT PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF high DEFAULT",
		"CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent)",
		"CREATE TABLE grandchild (PRIMARY KEY (id)) INHERITS (child, parent)")
	r := s.open("", byID("t", "leaf", "parent"))
	s.Exec("INSERT INTO t VALUES (1, 'x')", "UPDATE t SET id = 11", "TRUNCATE low", "INSERT INTO grandchild VALUES (5)", "DELETE FROM parent")
	assert.Equal(t, []string{"0+1", "0-1 0+11 1+11", "0*", "2+5", "2-5"}, r.changes())
}

func TestOddNamesStayText(t *testing.T) {
	t.Parallel()
	const odd = `It's "a\'); DROP TABLE t; -- $1 %s`
	quoted := postgres.Dialect.Quote(odd)
	s := newSource(t, plainTable, "CREATE SCHEMA "+quoted, "CREATE TABLE "+quoted+"."+quoted+" ("+quoted+" int PRIMARY KEY)", `CREATE TABLE "a.b" (id int PRIMARY KEY)`)
	s.reachBy(s.URL + "?standard_conforming_strings=off")
	r := s.open("", append(byID("T", "a.b"), changelog.Table{Name: odd + "." + odd, Key: []string{odd}}))
	s.Exec(`INSERT INTO t VALUES (1); INSERT INTO "a.b" VALUES (2); INSERT INTO ` + quoted + "." + quoted + " VALUES (3)")
	assert.Equal(t, []string{"0+1 1+2 2+3"}, r.changes())
	_, err := s.server.Open(t.Context(), odd, byID("t"), "")
	assert.ErrorContains(t, err, "cannot name a replication slot")
}

func TestTheShapeChangesWithRowsThatTheLogLeavesOut(t *testing.T) {
	t.Parallel()
	s := newSource(t, "CREATE TYPE mood AS ENUM ('sad')", "CREATE TABLE t (id int PRIMARY KEY, v int, m mood[]) PARTITION BY LIST (id)",
		"CREATE TABLE p1 PARTITION OF t FOR VALUES IN (1)", "CREATE TABLE p2 (LIKE t INCLUDING ALL)", "CREATE TABLE steady (id int PRIMARY KEY)")
	r := s.open("", byID("t", "steady"))
	s.Exec("INSERT INTO t VALUES (1)", "CREATE INDEX ON t (v)", "ANALYZE t", "VACUUM FULL t", "TRUNCATE t", "GRANT SELECT ON t TO PUBLIC")
	assert.Equal(t, []string{"0+1", "0*"}, r.changes(), "these leave the shape as it is")
	for _, statement := range []string{
		"ALTER TABLE t ATTACH PARTITION p2 DEFAULT",
		"ALTER TABLE t DETACH PARTITION p2; ALTER TABLE t ATTACH PARTITION p2 DEFAULT",
		"ALTER TABLE t DETACH PARTITION p2",
		"DROP TABLE p1",
		"ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'",
		"DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, v int)",
		"ALTER TABLE t ADD w int DEFAULT 5",
		"ALTER TABLE t ALTER v TYPE int USING v + 1",
		"ALTER TABLE t RENAME w TO x",
		"ALTER TABLE t DROP x",
		"ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL)",
	} {
		was := r.Coverage()
		s.Exec(statement)
		r.requireReopen()
		r = s.open(r.at, byID("t", "steady"))
		assert.NotEqual(t, was[0].Shape, r.Coverage()[0].Shape, statement)
		assert.Equal(t, was[1].Shape, r.Coverage()[1].Shape, statement)
		if strings.HasPrefix(statement, "ALTER TABLE t ADD") {
			assert.True(t, r.resumed)
		}
	}
}

func TestAChangeFromBeforeTheKeyWasAlteredNamesNoRow(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable)
	r := s.open("", byID("t"))
	s.Exec("INSERT INTO t VALUES (1)", "ALTER TABLE t ALTER id TYPE numeric(3, 1)", "INSERT INTO t VALUES (2)")
	assert.Equal(t, []string{"0*", "0+2.0"}, s.open(r.at, byID("t")).changes())
}
