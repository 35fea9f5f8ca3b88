package discover

import (
	"context"
	"fmt"
	"time"

	"github.com/jetferry/jetferry/connector"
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
