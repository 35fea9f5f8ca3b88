package compose

import (
	"cmp"
	"context"
	"sync"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources"
)

// A pendingRead is one source's place in the order of the output.
type pendingRead struct {
	// row, if set, goes out in place of a read.
	row  *connector.Row
	rows sources.Buffer
	err  error
	done chan struct{}
}

// orderedReads reads sources side by side, and keeps their order.
type orderedReads struct {
	pending chan *pendingRead
	running sync.WaitGroup
}

// read starts a source once there is room. None of its rows goes out unless it is read to its end.
func (l *orderedReads) read(ctx context.Context, source sources.Reader) error {
	t := &pendingRead{done: make(chan struct{})}
	if err := l.enqueue(ctx, t); err != nil {
		return err
	}
	l.running.Go(func() {
		defer close(t.done)
		t.err = source.Read(ctx, t.rows.Add)
	})
	return nil
}

// pass emits a row after those of the sources before it.
func (l *orderedReads) pass(ctx context.Context, row connector.Row) error {
	return l.enqueue(ctx, &pendingRead{row: &row})
}

func (l *orderedReads) enqueue(ctx context.Context, t *pendingRead) error {
	select {
	case l.pending <- t:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// inOrder reads up to width of the sources that feed gives it at once, and emits their rows in
// the order of the sources. What was fed before an error still goes out.
func inOrder(ctx context.Context, width int, feed func(context.Context, *orderedReads) error, emit func(connector.Row) error) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// The loop below holds one more.
	l := &orderedReads{pending: make(chan *pendingRead, width-1)}
	var fed error
	l.running.Go(func() {
		defer close(l.pending)
		fed = feed(ctx, l)
	})
	for t := range l.pending {
		if t.row == nil {
			<-t.done
		}
		switch {
		case err != nil:
		case t.row != nil:
			err = emit(*t.row)
		case t.err != nil:
			err = t.err
		default:
			err = t.rows.Flush(ctx, emit)
		}
		t.rows.Close()
		if err != nil {
			stop()
		}
	}
	l.running.Wait()
	return cmp.Or(err, fed)
}
