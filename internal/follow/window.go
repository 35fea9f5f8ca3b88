package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

// A window is the rows of one database that have changed since the last one, as one snapshot has them.
type window struct {
	db   *database
	keys *changelog.Window
	// began is by the clock of NATS, and before the snapshot.
	began time.Time
	// tables has the members with changes.
	tables map[*member]*changedRows
}

type changedRows struct {
	// all says that the table is to be scanned.
	all     bool
	rows    sources.Buffer
	removed []item.Object
}

func (c *changedRows) changes() *discover.Changes {
	if c.all {
		return nil
	}
	return &discover.Changes{Rows: sources.ReaderFunc(c.rows.Flush), Removed: c.removed}
}

// nextWindow reads the changed rows before any is written, so that the snapshot is short. The caller must end the window.
func (f *follower) nextWindow(ctx context.Context, db *database) (*window, error) {
	w, err := f.readWindow(ctx, db)
	if errors.Is(err, changelog.ErrReopen) {
		if err := f.openLogs(ctx); err != nil {
			return nil, err
		}
		w, err = f.readWindow(ctx, db)
	}
	if err != nil {
		return nil, fmt.Errorf("follow the log of %s: %w", db.target.Address, err)
	}
	return w, nil
}

// readWindow closes the log if it fails.
func (f *follower) readWindow(ctx context.Context, db *database) (_ *window, err error) {
	w := &window{db: db, began: f.heartbeat.Now().UTC(), tables: map[*member]*changedRows{}}
	since, _ := db.waiting()
	db.looked = time.Now()
	db.setBehind(cmp.Or(since, db.looked))
	w.keys, err = db.collect(ctx, f.wakeUp).Next(ctx, func() error { return db.takeSnapshot(ctx) })
	if err == nil {
		err = w.readRows(ctx)
	}
	if err != nil {
		w.dropRows()
		db.close()
		return nil, err
	}
	return w, nil
}

func (db *database) takeSnapshot(ctx context.Context) error {
	if db.conn != nil {
		return db.conn.(sqldb.SnapshotRenewer).RenewSnapshot(ctx)
	}
	conn, err := db.members[0].keyed.Snapshot(ctx)
	if err != nil {
		return err
	}
	db.conn = conn
	for _, m := range db.members {
		if !m.isLogged() {
			continue
		}
		if err := m.keyed.Describe(ctx, conn); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	return nil
}

// readRows ends the snapshot.
func (w *window) readRows(ctx context.Context) error {
	removes := false
	for i, m := range w.db.members {
		if !m.isLogged() || w.keys.Keys[i].Empty() {
			continue
		}
		changed := &changedRows{}
		w.tables[m] = changed
		if err := changed.read(ctx, w.db.conn, m, &w.keys.Keys[i]); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
		removes = removes || changed.removed != nil
	}
	if sharer, ok := w.db.conn.(sqldb.SnapshotSharer); ok && removes {
		// Such a table seems empty, so a row that was deleted and inserted again would be pruned.
		replaced, err := sharer.Replaced(ctx)
		if err == nil && len(replaced) > 0 {
			err = fmt.Errorf("%s was rewritten while its rows were read", replaced[0])
		}
		if err != nil {
			return err
		}
	}
	return w.db.conn.Exec(ctx, "ROLLBACK")
}

func (c *changedRows) read(ctx context.Context, conn sqldb.Conn, m *member, keys *changelog.Keys) error {
	c.all = keys.All || m.needsScan
	if c.all {
		return nil
	}
	lookups := make([][]sqldb.Cell, 0, keys.Len())
	for key, removed := range keys.Each() {
		lookup := m.keyed.Lookup(key)
		if lookup == nil {
			c.all = true
			return nil
		}
		lookups = append(lookups, lookup)
		if removed {
			c.removed = append(c.removed, m.keyed.Fields(key))
		}
	}
	return m.keyed.Read(ctx, conn, lookups, c.rows.Add)
}

// end moves the position on if the window's runs are done. Otherwise the next window has its changes.
func (w *window) end(applied bool) {
	w.dropRows()
	if !applied {
		w.db.collector.GiveBack(w.keys)
		return
	}
	w.db.stored.Position, w.db.stored.CaughtUp = string(w.keys.Position), w.began
	w.db.setBehind(time.Time{})
}

func (w *window) dropRows() {
	for _, table := range w.tables {
		table.rows.Close()
	}
}

// reread is discover.Changes.Reread. It has a connection of its own, since runs go side by side.
func (m *member) reread(items []item.Object) sources.Reader {
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		conn, err := m.keyed.Snapshot(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		keys := slices.DeleteFunc(sqldb.Map(items, m.keyed.LookupItem), func(key []sqldb.Cell) bool { return key == nil })
		return m.keyed.Read(ctx, conn, keys, emit)
	})
}
