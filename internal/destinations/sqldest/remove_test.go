package sqldest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// take commits whatever Remove has left, and returns what it asked to have approved.
func (s subject) take(approved bool, keys ...string) (found []connector.Result, removed bool) {
	tx := s.begin()
	removed, err := tx.(connector.Remover).Remove(s.Context(), s.requests(objects(keys...)), func(results []connector.Result) bool {
		found = slices.Clone(results)
		return approved
	})
	require.NoError(s, err)
	require.NoError(s, tx.Commit(s.Context()))
	return found, removed
}

func (s subject) canRemove() bool {
	tx := s.begin()
	defer tx.Rollback()
	return tx.(connector.Remover).CanRemove()
}

func TestRemoveIsAllOrNothing(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, at timestamptz DEFAULT now(), list numeric[] DEFAULT '{1.50}')", "INSERT INTO t VALUES (1), (2), (3)")
	s := open(t, db.URL, "t")
	read := s.read(`{"id":2}`, `{"id":"01"}`)
	require.True(t, s.canRemove())

	found, removed := s.take(false, `{"id":2}`, `{"id":"01"}`)
	assert.Equal(t, read, found)
	assert.False(t, removed)
	assert.False(t, s.canRemove(), "after a refusal")
	for _, obstacle := range []string{`{"id":9}`, `{"id":"x"}`, `{"id":1}`} {
		_, removed = s.take(true, `{"id":1}`, obstacle)
		assert.False(t, removed, obstacle)
	}
	assert.Len(t, db.Dump("t"), 3)

	_, removed = s.take(true, `{"id":2}`, `{"id":1}`)
	assert.True(t, removed)
	assert.Equal(t, []string{"3"}, db.Rows("SELECT id FROM t"))
}

func TestRemoveNeverCascades(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)", "CREATE TABLE child (parent int REFERENCES t ON DELETE CASCADE)", "INSERT INTO child VALUES (1)")
	_, removed := open(t, db.URL, "t").take(true, `{"id":1}`)
	assert.False(t, removed)
	assert.Len(t, db.Dump("child"), 1)
}
