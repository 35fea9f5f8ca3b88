package sqldb_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestAnIndexIsFoundWhileItsTableIsAltered(t *testing.T) {
	t.Parallel()
	db := sqltest.MariaDB(t)
	db.Exec("CREATE TABLE t (a int, b int, KEY wanted (a))")
	target, err := dialects.Parse(db.URL, "")
	require.NoError(t, err)
	conn, err := target.Connect(t.Context(), sqldb.Access{Write: true})
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.Exec(t.Context(), "DO GET_LOCK(DATABASE(), 0)"))

	var altering sync.WaitGroup
	defer altering.Wait()
	done := make(chan struct{})
	altering.Go(func() {
		defer close(done)
		for range 5 {
			db.Exec("CREATE INDEX other ON t (b)", "DROP INDEX other ON t")
		}
	})
	for {
		_, found, err := conn.FindObject(t.Context(), sqldb.Object{Kind: sqldb.IndexObject, Table: "t", Name: "wanted"})
		require.NoError(t, err)
		require.True(t, found)
		select {
		case <-done:
			return
		default:
		}
	}
}
