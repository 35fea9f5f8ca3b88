package coord

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// rounds is how many times a batch fills a destination's concurrency.
	rounds = 16
	// maxBufferedBytes bounds what the cutter holds back.
	maxBufferedBytes = 32 << 20
	// expectedReplicas is assumed where none is up yet.
	expectedReplicas = 4
	// assuredBatches is how many batches a run may have out, however full other migrations keep the queue.
	assuredBatches = 2
)

// A batcher cuts entries into batches. With several replicas it holds some back and cuts the
// last ones ever smaller, so that all replicas finish together.
type batcher struct {
	entries []events.Entry
	bytes   int
	batches int
	// most and least bound a batch's entries.
	most, least int
	// shares is into how many parts the tail is divided.
	shares int
	full   bool
}

func (l *Leader) startBatcher(ctx context.Context) error {
	if !l.Run.Kind.Batched() {
		return nil
	}
	if err := l.ensureVault(ctx); err != nil {
		return err
	}
	c := batcher{most: events.MaxBatch, least: events.MaxBatch / 4, shares: 1}
	for _, t := range l.Migration.Targets {
		if n := t.InFlight(); n > 0 {
			c.most, c.least = min(c.most, n*rounds), min(c.least, n)
			if t.Def.Rate > 0 {
				c.most = min(c.most, max(n, int(2*time.Second/time.Duration(t.Def.Rate))*max(t.Traits.Group, 1)))
			}
		}
	}
	matching, _, err := l.replicas(ctx)
	if err != nil {
		return err
	}
	if matching == 0 {
		matching = expectedReplicas
	}
	if matching > 1 && !l.Migration.Serial() {
		c.shares = 2 * l.Migration.Workers() * matching
	}
	l.batcher = c
	_, err = l.queue.Consumer(ctx, l.Migration.Heartbeat.TTL, l.Migration.Serial(), true)
	return err
}

// Add queues an entry. It waits while the queue is full. The caller has counted it as read.
func (l *Leader) Add(ctx context.Context, entry events.Entry) error {
	if err := l.pacer.Wait(ctx, entry.Revision); err != nil {
		return err
	}
	c := &l.batcher
	c.entries, c.bytes = append(c.entries, entry), c.bytes+entry.Size()
	for len(c.entries) >= c.most*c.shares || c.bytes > maxBufferedBytes {
		if err := l.queueBatch(ctx, c.most); err != nil {
			return err
		}
	}
	return nil
}

// Flush queues all that is held back.
func (l *Leader) Flush(ctx context.Context) error {
	for c := &l.batcher; len(c.entries) > 0; {
		if err := l.queueBatch(ctx, min(max(len(c.entries)/c.shares, c.least), c.most)); err != nil {
			return err
		}
	}
	return nil
}

// Batches is the number of batches queued so far.
func (l *Leader) Batches() int { return l.batcher.batches }

func (l *Leader) queueBatch(ctx context.Context, most int) error {
	c := &l.batcher
	n, bytes, limit := 1, c.entries[0].Size(), l.queue.MaxInline()
	for ; n < min(most, len(c.entries)) && bytes+c.entries[n].Size() <= limit; n++ {
		bytes += c.entries[n].Size()
	}
	// The object store has no limit of its own, so large batches are held to the queue's.
	for bytes > limit && !l.hasRoom(bytes) {
		if err := l.waitForRoom(ctx); err != nil {
			return err
		}
	}
	number := c.batches + 1
	message, err := l.queue.Pack(ctx, l.Run, number, c.entries[:n])
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.queued[number], l.entries = queuedBatch{bytes, l.entries}, l.entries+n
	l.mu.Unlock()
	if err := l.publish(ctx, message); err != nil {
		return err
	}
	clear(c.entries[:n])
	c.entries, c.bytes, c.batches = c.entries[n:], c.bytes-bytes, number
	return nil
}

// publish waits until the queue takes a batch.
func (l *Leader) publish(ctx context.Context, message *nats.Msg) error {
	for {
		err := l.queue.Publish(ctx, message)
		if errors.Is(err, events.ErrFull) && l.unsettled() <= assuredBatches {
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

// unsettled counts the batches that are out, and the one being published.
func (l *Leader) unsettled() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queued)
}

func (l *Leader) hasRoom(bytes int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, batch := range l.queued {
		bytes += batch.bytes
	}
	return len(l.queued) == 0 || l.queue.Capacity() <= 0 || int64(bytes) <= l.queue.Capacity()
}

func (l *Leader) waitForRoom(ctx context.Context) error {
	if !l.batcher.full {
		l.batcher.full = true
		slog.Info("the queue is full; reading goes on as processors make room", "migration", l.Migration.Name)
	}
	return retry.Sleep(ctx, 4*pollEvery)
}
