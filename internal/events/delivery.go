package events

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/retry"
)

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
	var batch storedBatch
	if err := d.large.Unpack(ctx, d.Subject(), d.Data(), &batch); err != nil {
		return nil, fmt.Errorf("batch %d: %w", d.Number, err)
	}
	batch.expandTypes()
	return batch.Entries, nil
}

// Done takes the batch off the queue. If that is lost, it comes again and is found settled.
func (d *Delivery) Done(ctx context.Context) {
	_ = d.Ack()
	d.large.Discard(ctx, d.Data())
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
