package replication_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

const plainTable = "CREATE TABLE t (id int PRIMARY KEY, v text)"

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
