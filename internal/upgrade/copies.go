package upgrade

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/kv"
)

var errChanged = errors.New("its tracking is of an earlier release, and changed while it was read; wait until no run is live")

// Copies holds upgraded copies of buckets on a scratch server, for a command that must leave them as they are.
// The zero value is ready for use, and must be closed.
type Copies struct {
	dir  string
	conn *broker.Conn
}

// Of gives a Store that is only to be read: a copy if the given one is of format 1, and otherwise that itself.
func (c *Copies) Of(ctx context.Context, migration string, store kv.Store, large *broker.Large) (kv.Store, error) {
	from := source{kv.Values(store), large}
	if from.values.MadeIn() != format1 {
		return store, nil
	}
	state, err := from.values.State(ctx)
	if err != nil {
		return nil, err
	}
	run, err := from.run(ctx)
	switch {
	case err != nil || run.V == format.Current:
		return store, err
	case run.V == 0 && from.values.MarkedCurrent():
		return store, nil
	case run.V == 0:
		return store, from.checkUnused(ctx)
	}
	copied := &storeCopy{original: store, from: from, lastSeq: state.LastSeq}
	copied.Store, err = c.open(ctx, migration)
	if err != nil {
		return nil, err
	}
	err = untilSettled(ctx, func() error {
		contents, err := from.contents(ctx, run)
		if err == nil {
			err = kv.Adopt(ctx, copied.Store, 0, contents)
		}
		return cmp.Or(copied.checkUnchanged(ctx), err)
	})
	return copied, err
}

// open makes an empty Store on the scratch server.
func (c *Copies) open(ctx context.Context, migration string) (_ kv.Store, err error) {
	if c.dir == "" {
		c.dir, err = os.MkdirTemp("", broker.ScratchPrefix)
	}
	if err == nil && c.conn == nil {
		c.conn, err = broker.Connect(ctx, broker.Options{StateDir: c.dir, Scratch: true, Namespace: "copy"})
	}
	if err != nil {
		return nil, err
	}
	large, err := c.conn.Large(ctx, migration)
	if err != nil {
		return nil, err
	}
	return kv.Open(ctx, c.conn, large, migration)
}

// Close removes the copies.
func (c *Copies) Close() {
	if c.conn != nil {
		c.conn.Close()
	}
	if c.dir != "" {
		_ = os.RemoveAll(c.dir)
	}
}

// A storeCopy has the run and tracking of a bucket as they were at lastSeq. The rest is the same in both formats, and is read from the original.
type storeCopy struct {
	kv.Store
	original kv.Store
	from     source
	lastSeq  uint64
}

func (s *storeCopy) History(ctx context.Context) ([]*kv.Run, error) { return s.original.History(ctx) }

func (s *storeCopy) Vault(ctx context.Context) (connector.Vault, error) { return s.original.Vault(ctx) }

// Revision fails once the copy is out of date, since callers compare it to see that nothing has changed.
func (s *storeCopy) Revision(ctx context.Context) (kv.Revision, error) {
	if err := s.checkUnchanged(ctx); err != nil {
		return kv.Revision{}, err
	}
	return s.Store.Revision(ctx)
}

func (s *storeCopy) checkUnchanged(ctx context.Context) error {
	state, err := s.from.values.State(ctx)
	if err == nil && state.LastSeq != s.lastSeq {
		return errChanged
	}
	return err
}
