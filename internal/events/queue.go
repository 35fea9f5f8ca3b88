// Package events defines jetferry's streams, their subjects and their messages.
//
// Start with [Queue], which carries batches of [Entry] from a leader to the replicas. [Failed] keeps
// the payloads of failed items, and [Commands] the requests for a rollback.
package events

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// MaxBatch is the most entries in a batch.
	MaxBatch = kv.MaxItems

	defaultQueueBytes = 512 << 20
	// maxReserve bounds the part of the queue that is kept for PublishReserved.
	maxReserve = 1 << 20

	errCodeDuplicateInFlight jetstream.ErrorCode = 10158
)

// ErrFull says that the queue has no room at the moment.
var ErrFull = errors.New("the queue is full")

// A Queue carries one migration's batches, either of items or of undos.
type Queue struct {
	Subject string

	stream *broker.Stream
	large  *broker.Large

	mu sync.Mutex
	// credit is how many bytes may be published, until expiry, with no new look at the stream's size.
	credit int64
	expiry time.Time
}

// OpenQueues opens the namespace's work queue. A size of 0 leaves its limit as it is.
func OpenQueues(ctx context.Context, conn *broker.Conn, large *broker.Large, migration string, size int64) (items, undos *Queue, err error) {
	config := jetstream.StreamConfig{
		Name:      conn.Namespace + "-items",
		Subjects:  []string{conn.Namespace + ".items.*", conn.Namespace + ".undo.*"},
		Retention: jetstream.WorkQueuePolicy,
		Discard:   jetstream.DiscardNew,
		MaxBytes:  defaultQueueBytes,
	}
	if size > 0 {
		config.MaxBytes = size
	}
	stream, err := conn.Ensure(ctx, config, "", size > 0)
	queue := func(kind string) *Queue {
		return &Queue{Subject: conn.Namespace + "." + kind + "." + migration, stream: stream, large: large}
	}
	return queue("items"), queue("undo"), err
}

// Consumers gives how many consumers so many migrations need, by the name of the stream.
func Consumers(namespace string, migrations int) map[string]int {
	return map[string]int{namespace + "-items": 2 * migrations, namespace + "-rollback": migrations}
}

// Capacity is the size limit that all queues of the namespace share.
func (q *Queue) Capacity() int64 { return q.stream.MaxBytes() }

// MaxInline is the size up to which a batch travels in its message.
func (q *Queue) MaxInline() int {
	if limit := q.Capacity() / 4; limit > 0 {
		return min(q.stream.MaxInline(), int(limit))
	}
	return q.stream.MaxInline()
}

// Pack builds the message of a batch.
func (q *Queue) Pack(ctx context.Context, run *kv.Run, number int, entries []Entry) (*nats.Msg, error) {
	data, err := q.large.Pack(ctx, run.Number, encodeBatch(entries), q.MaxInline())
	// With an ID made of the content, the server would drop a rerun after a rollback as a duplicate.
	return &nats.Msg{Subject: q.Subject, Data: data, Header: nats.Header{jetstream.MsgIDHeader: {run.ID + "." + strconv.Itoa(number)}}}, err
}

// Publish queues a packed batch, or gives ErrFull. It leaves the last part of the queue in reserve.
func (q *Queue) Publish(ctx context.Context, m *nats.Msg) error {
	if err := q.findRoom(ctx, int64(m.Size())); err != nil {
		return err
	}
	return q.publish(ctx, m)
}

// PublishReserved moves a packed batch to the object store, and queues the pointer to it in the reserve.
func (q *Queue) PublishReserved(ctx context.Context, run *kv.Run, m *nats.Msg) (err error) {
	if broker.ObjectOf(m.Data) == "" {
		m.Data, err = q.large.Pack(ctx, run.Number, m.Data, 0)
		if err != nil {
			return err
		}
	}
	return q.publish(ctx, m)
}

// findRoom gives ErrFull unless so many bytes fit in the queue, outside its reserve.
func (q *Queue) findRoom(ctx context.Context, size int64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.Capacity() <= 0 || size <= q.credit && time.Now().Before(q.expiry) {
		q.credit -= size
		return nil
	}
	state, err := q.stream.State(ctx)
	if err != nil {
		return err
	}
	free := q.Capacity() - min(q.Capacity()/8, maxReserve) - int64(state.Bytes) - size
	if free < 0 {
		return ErrFull
	}
	// Other migrations take from the same room.
	q.credit, q.expiry = free/16, time.Now().Add(time.Second)
	return nil
}

func (q *Queue) publish(ctx context.Context, m *nats.Msg) error {
	return q.stream.Do(ctx, func(ctx context.Context) error {
		_, err := q.stream.JS.PublishMsg(ctx, m)
		switch {
		case broker.HasCode(err, broker.ErrCodeStoreFailed) && strings.Contains(err.Error(), "maximum"):
			return ErrFull
		case broker.HasCode(err, errCodeDuplicateInFlight):
			return nats.ErrTimeout
		}
		return broker.ExplainFull(err)
	})
}

// Last gives the sequence of the newest batch in the queue, or 0.
func (q *Queue) Last(ctx context.Context) (uint64, error) {
	m, err := q.stream.Last(ctx, q.Subject)
	return m.Seq, err
}

// Depth is the number of batches in the queue.
func (q *Queue) Depth(ctx context.Context) (uint64, error) { return q.stream.Count(ctx, q.Subject) }

// Clear drops the batches up to a sequence.
func (q *Queue) Clear(ctx context.Context, through uint64) error {
	return q.stream.Purge(ctx, q.Subject, through)
}

// Consumer opens the one consumer that all replicas pull from. With update, it also changes an existing
// one. A batch that is not kept alive goes to another replica after lease, and serial allows one at a time.
func (q *Queue) Consumer(ctx context.Context, lease time.Duration, serial, update bool) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{
		Durable:       strings.ReplaceAll(strings.TrimPrefix(q.Subject, q.stream.Namespace+"."), ".", "-"),
		FilterSubject: q.Subject,
		AckWait:       lease,
		MaxAckPending: 10_000,
		MaxWaiting:    10_000,
	}
	if serial {
		config.MaxAckPending = 1
	}
	return q.stream.Consumer(ctx, config, update)
}

// A Delivery is a batch as a replica receives it.
type Delivery struct {
	jetstream.Msg
	RunID  string
	Number int

	large *broker.Large
}

// Delivery reads which batch a message is.
func (q *Queue) Delivery(m jetstream.Msg) *Delivery {
	id, number, _ := strings.Cut(m.Headers().Get(jetstream.MsgIDHeader), ".")
	d := &Delivery{Msg: m, RunID: id, large: q.large}
	d.Number, _ = strconv.Atoi(number)
	return d
}

// Entries reads the batch.
func (d *Delivery) Entries(ctx context.Context) ([]Entry, error) {
	data, err := d.large.Bytes(ctx, d.Subject(), d.Data())
	if err != nil {
		return nil, fmt.Errorf("batch %d: %w", d.Number, err)
	}
	entries, err := decodeBatch(d.Subject(), data)
	if err != nil {
		return nil, fmt.Errorf("batch %d: %w", d.Number, err)
	}
	return entries, nil
}

// Done takes the batch off the queue. If that is lost, it comes again and is found settled.
func (d *Delivery) Done(ctx context.Context) {
	_ = d.Ack()
	d.large.Delete(ctx, broker.ObjectOf(d.Data()))
}

// Next waits a few seconds for a message. It gives nil if none came.
func Next(ctx context.Context, consumer jetstream.Consumer) (jetstream.Msg, error) {
	bounded, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	m, err := consumer.Next(jetstream.FetchContext(bounded))
	if err != nil && (bounded.Err() != nil || errors.Is(err, nats.ErrTimeout)) {
		return nil, nil
	}
	return m, err
}

// KeepAlive postpones the redelivery of a message until stop is called.
func KeepAlive(m jetstream.Msg, lease time.Duration) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for retry.Sleep(ctx, lease/4) == nil {
			_ = m.InProgress()
		}
	}()
	return stop
}
