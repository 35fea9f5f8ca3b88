package sqlsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A snapshot is one database as it was when a command first read it.
type snapshot struct {
	target sqldb.Target
	// turn holds a token while a reader uses the fields below, and waiting counts the readers that wait for it.
	turn    chan struct{}
	waiting atomic.Int32

	// keeper holds the snapshot's transaction. It is nil before the first read.
	keeper sqldb.Conn
	// exported is the name by which other connections read the snapshot, where they can.
	exported string
	// lost is why the snapshot is gone.
	lost error
}

// sharedSnapshot gives nil unless the source has the setting and is read by a command.
func (s *source) sharedSnapshot(ctx context.Context) *snapshot {
	if !s.config.Snapshot {
		return nil
	}
	shared, _ := sources.Shared(ctx, "sql snapshot "+cmp.Or(s.target.Path, s.config.URL), func() *snapshot {
		return &snapshot{target: s.target, turn: make(chan struct{}, 1)}
	})
	return shared
}

// Close comes after the last read.
func (sn *snapshot) Close() error {
	sn.turn <- struct{}{}
	defer sn.leave()
	sn.drop(errors.New("the command has ended"))
	return nil
}

func (sn *snapshot) drop(lost error) {
	if sn.keeper != nil {
		sn.keeper.Close()
	}
	sn.keeper, sn.lost = nil, lost
}

// enter waits for the turn, and takes the snapshot if this is the first read. After a nil error, the caller must leave.
func (sn *snapshot) enter(ctx context.Context) error {
	sn.waiting.Add(1)
	select {
	case sn.turn <- struct{}{}:
		sn.waiting.Add(-1)
	case <-ctx.Done():
		sn.waiting.Add(-1)
		return ctx.Err()
	}
	var err error
	if sn.lost != nil {
		err = sn.lostError(sn.lost)
	} else if sn.keeper == nil {
		err = sn.take(ctx)
	}
	if err != nil {
		sn.leave()
	}
	return err
}

func (sn *snapshot) leave() { <-sn.turn }

func (sn *snapshot) take(ctx context.Context) (err error) {
	dialect, ok := sn.target.Dialect.(sqldb.Snapshotter)
	if !ok {
		return errors.New("this kind of database has no snapshots; remove `snapshot`")
	}
	sn.keeper, err = dialect.Snapshot(ctx, sn.target, readAccess)
	if sharer, ok := sn.keeper.(sqldb.SnapshotSharer); ok {
		sn.exported, err = sharer.ExportSnapshot(ctx)
	}
	if err != nil {
		sn.drop(nil)
	}
	return err
}

// lostError does not wrap its cause, since another try cannot bring the snapshot back.
func (sn *snapshot) lostError(cause error) error {
	return fmt.Errorf("the snapshot of %s that this command reads is lost (%s), and a new one would not agree with what was read before; run again",
		sn.target.Address, cause.Error())
}

// readSnapshot is one attempt at a read.
func (s *source) readSnapshot(ctx context.Context, sn *snapshot, query sqldb.Query, emit func(connector.Row) error) error {
	if err := sn.enter(ctx); err != nil {
		return err
	}
	if sn.exported == "" {
		return s.readInTurn(ctx, sn, query, emit)
	}
	name := sn.exported
	sn.leave()
	return s.inTransaction(ctx, func(conn sqldb.Conn) error {
		sharer := conn.(sqldb.SnapshotSharer)
		if err := sharer.BeginReadIn(ctx, name); err != nil {
			if _, transient := errors.AsType[*connector.Transient](err); transient || ctx.Err() != nil {
				return err
			}
			return sn.lostError(err)
		}
		if err := s.scan(ctx, conn, query, emit); err != nil {
			return err
		}
		replaced, err := sharer.Replaced(ctx)
		if err == nil && len(replaced) > 0 {
			return fmt.Errorf("%s %w", strings.Join(replaced, ", "), sqldb.ErrReplaced)
		}
		return err
	})
}

// useKeeper runs a read on the snapshot's own connection, for the reader that has the turn.
// Rolling back to the savepoint releases the read's locks on tables, and shows that the snapshot still stands.
func (sn *snapshot) useKeeper(ctx context.Context, read func(sqldb.Conn) error) error {
	uncancelled := context.WithoutCancel(ctx)
	err := sn.keeper.Savepoint(uncancelled)
	if err == nil {
		err = read(sn.keeper)
	}
	broken := sn.keeper.RollbackSavepoint(uncancelled)
	switch {
	case broken == nil:
		return err
	case ctx.Err() != nil:
		// A read is cut short only by a limit or a failure, so the command is partial in any case.
		slog.Info("a read was cut short, which ends the snapshot; any later read takes a new one", "source", sn.target.Address)
		sn.drop(nil)
		return ctx.Err()
	}
	sn.drop(cmp.Or(err, broken))
	return sn.lostError(sn.lost)
}
