package discover

import (
	"context"
	"sync"

	"github.com/jetferry/jetferry/connector"
)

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
