package discover

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jetferry/jetferry/internal/item"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/sources"
)

// slowSource is how long items wait for their batch to fill.
const slowSource = 500 * time.Millisecond

// readRows reads a source on a goroutine of its own, and passes each row to take on this one.
func (d *discovery) readRows(ctx context.Context, source sources.Reader, take func(context.Context, connector.Row) error) error {
	reading, stop := context.WithCancel(ctx)
	inbox, ended := newInbox(), make(chan struct{})
	var sourceErr error
	go func() {
		defer close(ended)
		defer close(inbox.arrived)
		sourceErr = source.Read(reading, func(row connector.Row) error { return inbox.put(reading, row) })
	}()
	defer func() {
		stop()
		<-ended
	}()

	ticker := time.NewTicker(slowSource)
	defer ticker.Stop()
	var rows []connector.Row
	batchesAtLastTick := 0
	for {
		select {
		case _, open := <-inbox.arrived:
			if !open {
				return wrapSourceError(sourceErr)
			}
			rows = inbox.take(rows)
			for _, row := range rows {
				if err := take(ctx, row); err != nil {
					return err
				}
			}
		case <-ticker.C:
			if batchesAtLastTick == d.leader.Batches() && len(inbox.arrived) == 0 {
				if err := runSteps(ctx, d.checker.flush, d.leader.Flush); err != nil {
					return err
				}
			}
			batchesAtLastTick = d.leader.Batches()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func wrapSourceError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("source: %w", err)
}

// guard holds a source's rows back, on disk if they are many, while it may yet refuse the source before
// any write: until some item has had each expected field and, under `duplicates: fail_source`, to its end.
// It runs on the source's goroutine.
func (d *discovery) guard(source sources.Reader) sources.Reader {
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		var held sources.Buffer
		defer held.Close()
		var seen census
		var hasher item.RowHasher
		mustBeUnique := d.def.Duplicates == definition.FailSource
		holding := true
		err := source.Read(ctx, func(row connector.Row) error {
			if row.PageEnd {
				d.scan.pages++
			}
			d.fields.count(row)
			if mustBeUnique && !row.PageEnd {
				c := evaluate(d.def, &hasher, row)
				if _, duplicate := seen.visit(&c); duplicate {
					return fmt.Errorf("%w, and `duplicates` is fail_source", c.duplicateFailure())
				}
			}
			if holding {
				if mustBeUnique || d.fields.anyUnseen() {
					return held.Add(row)
				}
				holding = false
				if err := held.Flush(ctx, emit); err != nil {
					return err
				}
			}
			return emit(row)
		})
		if err != nil || !holding {
			return err
		}
		if err := d.fields.findLost(); err != nil {
			return err
		}
		return held.Flush(ctx, emit)
	})
}

// An inbox is full at either of these.
const (
	inboxRows  = 256
	inboxBytes = 1 << 20
)

// An inbox hands rows from the source's goroutine to the run's, all that have come at once.
// A channel of rows would wake one of the two for every row.
type inbox struct {
	mu    sync.Mutex
	rows  []connector.Row
	bytes int
	// arrived tells of the first row, and emptied that a full inbox has room again.
	arrived, emptied chan struct{}
}

func newInbox() *inbox {
	return &inbox{arrived: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
}

// put adds a row, and waits if that fills the inbox.
func (b *inbox) put(ctx context.Context, row connector.Row) error {
	size := row.Size()
	b.mu.Lock()
	b.rows, b.bytes = append(b.rows, row), b.bytes+size
	first, full := len(b.rows) == 1, b.full()
	b.mu.Unlock()
	if first {
		b.arrived <- struct{}{}
	}
	if full {
		select {
		case <-b.emptied:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (b *inbox) full() bool { return len(b.rows) >= inboxRows || b.bytes >= inboxBytes }

// take gives the rows, and must be called once for each signal on arrived. It reuses the slice that it gave before.
func (b *inbox) take(used []connector.Row) []connector.Row {
	clear(used)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.full() {
		select {
		case b.emptied <- struct{}{}:
		default:
		}
	}
	rows := b.rows
	b.rows, b.bytes = used[:0], 0
	return rows
}
