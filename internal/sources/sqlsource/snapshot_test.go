package sqlsource

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// familySize is more than a relay holds in memory.
const familySize = 1000

func createFamilies(db *sqltest.DB) {
	values := make([]string, familySize)
	for i := range values {
		values[i] = fmt.Sprintf("(%d)", i+1)
	}
	for _, table := range []string{"parents", "children"} {
		db.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY)", "INSERT INTO "+table+" VALUES "+strings.Join(values, ", "))
	}
}

func command(t *testing.T) context.Context {
	ctx, end := sources.WithCommand(t.Context())
	t.Cleanup(end)
	return ctx
}

// countRows reads a table from the snapshot, and calls atFirst, if any, at its first row.
func countRows(ctx context.Context, t *testing.T, db *sqltest.DB, table string, atFirst func() error) (n int, _ error) {
	err := build(t, db.URL, "snapshot: true, table: "+table, toFile).Read(ctx, func(connector.Row) error {
		n++
		if n == 1 && atFirst != nil {
			return atFirst()
		}
		return nil
	})
	return n, err
}

func TestTheSourcesOfACommandReadOneSnapshot(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, db *sqltest.DB) {
		createFamilies(db)
		ctx, added := command(t), 0
		addFamily := func() error {
			added++
			db.Exec(fmt.Sprintf("INSERT INTO parents VALUES (-%d)", added), fmt.Sprintf("INSERT INTO children VALUES (-%d)", added))
			return nil
		}
		for range 10 {
			for _, table := range []string{"parents", "children"} {
				n, err := countRows(ctx, t, db, table, addFamily)
				require.NoError(t, err)
				require.Equal(t, familySize, n)
			}
		}
		_, err := countRows(ctx, t, db, "missing", nil)
		require.ErrorContains(t, err, "no such table")

		// Some read side by side, and one waits for a second reading of its own table.
		var group errgroup.Group
		counts := make([]int, 4)
		again := func() (err error) {
			counts[3], err = countRows(ctx, t, db, "parents", nil)
			return err
		}
		for i, atFirst := range []func() error{again, nil, nil} {
			group.Go(func() (err error) {
				counts[i], err = countRows(ctx, t, db, "parents", atFirst)
				return err
			})
		}
		require.NoError(t, group.Wait())
		assert.Equal(t, []int{familySize, familySize, familySize, familySize}, counts)

		for _, later := range []context.Context{command(t), t.Context()} {
			n, err := countRows(later, t, db, "children", nil)
			require.NoError(t, err)
			assert.Equal(t, familySize+added, n)
		}
	}
	sqltest.Each(t, test)
	t.Run("wal", func(t *testing.T) {
		t.Parallel()
		db := sqltest.SQLite(t)
		db.Exec("PRAGMA journal_mode = WAL")
		test(t, db)
	})
}

func TestALostSnapshotIsNotTakenAgain(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		createFamilies(db)
		ctx := command(t)
		_, err := countRows(ctx, t, db, "parents", nil)
		require.NoError(t, err)
		db.Disconnect()
		for range 2 {
			n, err := countRows(ctx, t, db, "children", nil)
			require.ErrorContains(t, err, "that this command reads is lost")
			assert.Zero(t, n)
		}
	})
}

func TestAReadThatIsCutShortLetsOthersGoOn(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		createFamilies(db)
		ctx, enough := command(t), errors.New("enough")
		_, err := countRows(ctx, t, db, "parents", func() error { return enough })
		require.Equal(t, enough, err)
		n, err := countRows(ctx, t, db, "children", nil)
		require.NoError(t, err)
		assert.Equal(t, familySize, n)
	})
}

func TestATableThatWasRefilledAfterTheSnapshotDoesNotSeemEmpty(t *testing.T) {
	t.Parallel()
	sqltest.EachServer(t, func(t *testing.T, db *sqltest.DB) {
		createFamilies(db)
		db.Exec("CREATE TABLE others (id int PRIMARY KEY)")
		ctx := command(t)
		_, err := countRows(ctx, t, db, "parents", nil)
		require.NoError(t, err)
		// The snapshot holds no lock on the table that it has read.
		db.Exec("TRUNCATE TABLE children", "INSERT INTO children VALUES (1)", "DROP TABLE parents", "CREATE TABLE parents (id int PRIMARY KEY)", "INSERT INTO parents VALUES (1)")
		for _, settings := range []string{"table: children", query("SELECT id FROM children"), "table: parents", query("SELECT id FROM parents")} {
			err := build(t, db.URL, "snapshot: true, "+settings, toFile).Read(ctx, func(connector.Row) error { return nil })
			require.Error(t, err, settings)
			assert.Regexp(t, "after this command took its snapshot, so rows may be missing; run again$|no such table", err.Error())
		}
		db.Exec("INSERT INTO others VALUES (1)")
		n, err := countRows(ctx, t, db, "others", nil)
		require.NoError(t, err)
		assert.Zero(t, n, "the snapshot still stands")
	})
}

func TestATableThatTookAnothersNameAfterTheSnapshotDoesNotSeemEmpty(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	createFamilies(db)
	db.Exec("CREATE TABLE staged (id int PRIMARY KEY)", "CREATE SCHEMA next", "CREATE TABLE next.parents (id int PRIMARY KEY)")
	ctx := command(t)
	_, err := countRows(ctx, t, db, "parents", nil)
	require.NoError(t, err)
	db.Exec("INSERT INTO staged TABLE children", "ALTER TABLE children RENAME TO old", "ALTER TABLE staged RENAME TO children",
		"INSERT INTO next.parents TABLE parents", "DROP TABLE parents", "ALTER TABLE next.parents SET SCHEMA public")
	for _, settings := range []string{"table: children", query("SELECT id FROM children"), "table: parents", query("SELECT id FROM parents")} {
		rows := 0
		err := build(t, db.URL, "snapshot: true, "+settings, toFile).Read(ctx, func(connector.Row) error {
			rows++
			return nil
		})
		assert.Error(t, err, "%s gave %d rows", settings, rows)
	}
}

func TestAMissingColumnDoesNotEndTheSnapshot(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		createFamilies(db)
		ctx := command(t)
		_, err := countRows(ctx, t, db, "parents", nil)
		require.NoError(t, err)
		db.Exec("DELETE FROM children")
		for range 5 {
			reader := build(t, db.URL, "snapshot: true, table: parents", "map: '{id, name}', "+toFile)
			require.ErrorContains(t, reader.Read(ctx, func(connector.Row) error { return nil }), `no column "name"`)
		}
		n, err := countRows(ctx, t, db, "children", nil)
		require.NoError(t, err)
		assert.Equal(t, familySize, n)
	})
}

func TestATableOutsideTheSnapshotIsNamed(t *testing.T) {
	db := sqltest.MariaDB(t)
	db.Exec("CREATE TABLE old (id int) ENGINE = MyISAM")
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	_, err := countRows(command(t), t, db, "old", nil)
	require.NoError(t, err)
	assert.Regexp(t, "WARN.*not from the snapshot.*table=old", log.String())
}
