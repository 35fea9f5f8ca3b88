package compose

import (
	"context"
	"sync"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources"
)

// A turn is one source's place in the order.
type turn struct {
	// row stands in for a source, where there is nothing to wait for.
	row  *connector.Row
	held sources.Hold
	err  error
	done chan struct{}
}

// A line reads sources side by side.
type line struct {
	turns   chan *turn
	running sync.WaitGroup
}

// read starts a source once there is room. None of its rows goes out unless it is read to its end.
func (l *line) read(ctx context.Context, source sources.Reader) error {
	t := &turn{done: make(chan struct{})}
	if err := l.enter(ctx, t); err != nil {
		return err
	}
	l.running.Go(func() {
		defer close(t.done)
		t.err = source.Read(ctx, t.held.Add)
	})
	return nil
}

// pass emits a row after those of the sources before it.
func (l *line) pass(ctx context.Context, row connector.Row) error {
	return l.enter(ctx, &turn{row: &row})
}

func (l *line) enter(ctx context.Context, t *turn) error {
	select {
	case l.turns <- t:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// inOrder reads up to width of the sources that feed gives it at once, and emits their rows in
// the order of the sources. What was fed before an error still goes out.
func inOrder(ctx context.Context, width int, feed func(context.Context, *line) error, emit func(connector.Row) error) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// One more turn is being waited for.
	l := &line{turns: make(chan *turn, width-1)}
	var fed error
	l.running.Go(func() {
		defer close(l.turns)
		fed = feed(ctx, l)
	})
	for t := range l.turns {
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
			err = t.held.Release(ctx, emit)
		}
		t.held.Close()
		if err != nil {
			stop()
		}
	}
	l.running.Wait()
	if err != nil {
		return err
	}
	return fed
}
