package coord

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/tracking"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// roundsPerBatch is how many times a batch fills a destination's concurrency.
	roundsPerBatch = 16
	// maxBatchTime bounds how long a batch takes at a destination with a rate.
	maxBatchTime = 2 * time.Second
	// maxBufferedBytes bounds what the batcher holds back.
	maxBufferedBytes = 32 << 20
	// expectedReplicas is assumed where none is up yet.
	expectedReplicas = 4
	// assuredBatches is how many batches a run may have out, however full other migrations keep the queue.
	assuredBatches = 2
	// maxBulkBacklog bounds the batches that are out where this process has the server and writes in bulk.
	// The server keeps in memory what it has lately written or read of its queue, and a longer one adds no speed.
	maxBulkBacklog = 64 << 20
)

// A batcher groups entries into batches. With several replicas it holds some back and makes the
// last batches ever smaller, so that all replicas finish together.
type batcher struct {
	entries []events.Entry
	bytes   int
	// batches counts those queued so far.
	batches int
	// maxSize and minSize bound a batch's entries.
	maxSize, minSize int
	// shares is how many full batches are held back, and into how many parts a flush divides what is left.
	shares int
	// maxBacklog bounds the bytes that are out, unless it is 0.
	maxBacklog int64
	loggedFull bool
}

// startBatcher sizes the batches.
func (l *Leader) startBatcher(ctx context.Context) error {
	m := l.Migration
	b := batcher{maxSize: events.MaxBatch, minSize: events.MaxBatch / 4, shares: 1}
	for _, t := range m.Targets {
		inFlight := t.InFlight()
		if inFlight == 0 {
			continue
		}
		b.maxSize, b.minSize = min(b.maxSize, inFlight*roundsPerBatch), min(b.minSize, inFlight)
		if t.Def.Rate > 0 {
			inTime := int(maxBatchTime/time.Duration(t.Def.Rate)) * max(t.Traits.Group, 1)
			b.maxSize = min(b.maxSize, max(inFlight, inTime))
		}
	}
	inBulk := !slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.InFlight() > 0 || t.Def.Rate > 0 })
	if inBulk && m.Node.Conn.Embedded() && l.plan.ServeBatches != nil {
		b.maxBacklog = maxBulkBacklog
	}
	others, err := m.Heartbeat.Replicas(ctx)
	if err != nil {
		return err
	}
	replicas, _ := l.countServing(others)
	replicas = cmp.Or(replicas, expectedReplicas)
	if replicas > 1 && !m.Serial() {
		b.shares = 2 * m.Workers() * replicas
	}
	l.batcher = b
	return nil
}

// startWorkers makes sure that the queue has its consumer, and has this process take from it if it is to.
func (l *Leader) startWorkers(ctx context.Context) error {
	m := l.Migration
	_, err := l.queue.Consumer(ctx, m.Heartbeat.TTL, m.Serial(), true)
	if err == nil && l.plan.ServeBatches != nil {
		l.stopWorkers = l.plan.ServeBatches()
	}
	return err
}

// Add queues an entry, or holds it back until Flush. It waits while the queue is full.
// An identity may be added only once in a pass, and the caller counts it as read.
func (l *Leader) Add(ctx context.Context, entry events.Entry) error {
	if err := l.AddTracking(ctx, &entry); err != nil {
		return err
	}
	b := &l.batcher
	b.entries = append(b.entries, entry)
	b.bytes += entry.Size()
	for len(b.entries) >= b.maxSize*b.shares || b.bytes > maxBufferedBytes {
		if err := l.queueBatch(ctx, b.maxSize); err != nil {
			return err
		}
	}
	return nil
}

// AddTracking gives an entry its item's tracking, unless it has that. It holds only within the pass.
func (l *Leader) AddTracking(ctx context.Context, entry *events.Entry) (err error) {
	if entry.Known && entry.Tracking == nil {
		named := tracking.Item{Identity: entry.Identity, Row: entry.Row}
		entry.Tracking, err = l.Entry(ctx, named.Token())
	}
	return err
}

// Flush queues all that is held back.
func (l *Leader) Flush(ctx context.Context) error {
	b := &l.batcher
	for len(b.entries) > 0 {
		size := min(max(len(b.entries)/b.shares, b.minSize), b.maxSize)
		if err := l.queueBatch(ctx, size); err != nil {
			return err
		}
	}
	return nil
}

// Batches is the number of batches queued so far.
func (l *Leader) Batches() int { return l.batcher.batches }

// queueBatch publishes as many of the first entries as fit in a message: at least one, and at most size.
func (l *Leader) queueBatch(ctx context.Context, size int) error {
	b := &l.batcher
	n, bytes, maxInline := 1, b.entries[0].Size(), l.queue.MaxInline()
	for ; n < min(size, len(b.entries)) && bytes+b.entries[n].Size() <= maxInline; n++ {
		bytes += b.entries[n].Size()
	}
	if err := l.queueEntries(ctx, b.entries[:n], bytes); err != nil {
		return err
	}
	b.entries, b.bytes = slices.Delete(b.entries, 0, n), b.bytes-bytes
	return nil
}

// queueEntries publishes one batch.
func (l *Leader) queueEntries(ctx context.Context, entries []events.Entry, bytes int) error {
	b := &l.batcher
	// A run that finds nothing to do needs no workers.
	if b.batches == 0 {
		if err := l.startWorkers(ctx); err != nil {
			return err
		}
	}
	// A larger batch goes to the object store, which has no limit of its own, so the queue's applies.
	for bytes > l.queue.MaxInline() && !l.backlog.hasRoom(bytes, l.queue.Capacity()) {
		if err := l.waitForRoom(ctx); err != nil {
			return err
		}
	}
	for !l.backlog.hasRoom(bytes, b.maxBacklog) {
		if err := retry.Sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
	number := b.batches + 1
	message, err := l.queue.Pack(ctx, l.Run, number, entries)
	if err != nil {
		return err
	}
	l.backlog.add(l.Run.Ledger.Era, l.Run.SlotOf(number), len(entries), bytes)
	if err := l.publish(ctx, message); err != nil {
		return err
	}
	b.batches = number
	return nil
}

// publish waits until the queue takes a batch, which is in the backlog already.
func (l *Leader) publish(ctx context.Context, message *nats.Msg) error {
	for {
		err := l.queue.Publish(ctx, message)
		if errors.Is(err, events.ErrFull) && l.backlog.len() <= assuredBatches {
			err = l.queue.PublishReserved(ctx, l.Run, message)
		}
		if !errors.Is(err, events.ErrFull) {
			return err
		}
		if err := l.waitForRoom(ctx); err != nil {
			return err
		}
	}
}

func (l *Leader) waitForRoom(ctx context.Context) error {
	if !l.batcher.loggedFull {
		l.batcher.loggedFull = true
		slog.Info("the queue is full; reading goes on as processors make room", "migration", l.Migration.Name)
	}
	return retry.Sleep(ctx, 4*pollEvery)
}
