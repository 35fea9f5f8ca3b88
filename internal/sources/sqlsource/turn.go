package sqlsource

import (
	"cmp"
	"context"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A chunk is full at either of these.
const (
	chunkRows  = 128
	chunkBytes = 1 << 20
)

// patience is how long a read may stand still while others wait for its connection.
const patience = time.Second

// A relay hands rows from the goroutine that has the snapshot's connection to the one that emits them.
// emit may itself be waiting for that connection, as for children or a second reading of the source.
// So once it keeps others waiting, the rest of the rows go to disk and the connection is free.
type relay struct {
	snapshot *snapshot
	patience time.Duration
	chunks   chan []connector.Row

	chunk []connector.Row
	bytes int
	// rest takes the rows once spills is set.
	rest   sources.Buffer
	spills bool
}

// readInTurn reads on the snapshot's own connection. The caller has the turn, which this gives up.
func (s *source) readInTurn(ctx context.Context, sn *snapshot, query sqldb.Query, emit func(connector.Row) error) error {
	r := &relay{snapshot: sn, patience: patience, chunks: make(chan []connector.Row, 1)}
	if s.env.Role != connector.MainSource {
		// There may be a read for each parent, and a second for each would add up.
		r.patience = time.Millisecond
	}
	defer r.rest.Close()
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var readErr, emitErr error
	go func() {
		defer close(r.chunks)
		defer sn.leave()
		readErr = sn.useKeeper(reading, func(conn sqldb.Conn) error {
			return s.scan(reading, conn, query, func(row connector.Row) error { return r.add(reading, row) })
		})
	}()
	for chunk := range r.chunks {
		for i := 0; i < len(chunk) && emitErr == nil; i++ {
			emitErr = emit(chunk[i])
		}
		if emitErr != nil {
			stop()
		}
	}
	if err := cmp.Or(emitErr, readErr); err != nil {
		return err
	}
	for _, row := range r.chunk {
		if err := emit(row); err != nil {
			return err
		}
	}
	return r.rest.Flush(ctx, emit)
}

// add sends each full chunk, or starts to spill. The rows left in r.chunk come before those in r.rest.
func (r *relay) add(ctx context.Context, row connector.Row) error {
	if r.spills {
		return cmp.Or(ctx.Err(), r.rest.Add(row))
	}
	r.chunk, r.bytes = append(r.chunk, row), r.bytes+row.Size()
	if len(r.chunk) < chunkRows && r.bytes < chunkBytes {
		return nil
	}
	ticker := time.NewTicker(r.patience)
	defer ticker.Stop()
	for !r.spills {
		select {
		case r.chunks <- r.chunk:
			r.chunk, r.bytes = make([]connector.Row, 0, chunkRows), 0
			return ctx.Err()
		case <-ticker.C:
			r.spills = r.snapshot.waiting.Load() > 0
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
