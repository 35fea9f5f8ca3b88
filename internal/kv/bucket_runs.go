package kv

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

type fence struct {
	V   format.Version `json:"v"`
	Run int            `json:"run"`
}

func (b *bucket) moveFence(run *Run) *nats.Msg {
	return b.nats.PutMsg(fenceKey, &fence{Run: run.Number})
}

func (b *bucket) Run(ctx context.Context) (*Run, error) {
	run := &Run{}
	m, err := b.nats.Get(ctx, runKey, run)
	run.revision = Revision{m.Seq}
	return run, err
}

func (b *bucket) Open(ctx context.Context, previous, next *Run) error {
	next.Fence = Revision{}
	seq, err := b.nats.Commit(ctx, b.nats.SwapMsg(runKey, next, previous.revision.seq), b.moveFence(next))
	// The fence is the commit's second message.
	next.Fence = Revision{seq + 1}
	return err
}

func (b *bucket) Update(ctx context.Context, id string, change func(*Run)) (*Run, error) {
	for {
		run, err := b.Run(ctx)
		if err != nil {
			return nil, err
		}
		if run.ID != id || !run.Live() {
			return run, ErrEnded
		}
		change(run)
		if !run.Live() {
			run.Ended = time.Now().UTC()
		}
		messages := []*nats.Msg{b.nats.SwapMsg(runKey, run, run.revision.seq)}
		if run.Phase == Stopped {
			messages = append(messages, b.moveFence(run))
		}
		run.revision.seq, err = b.nats.Commit(ctx, messages...)
		if !errors.Is(err, ErrConflict) {
			return run, err
		}
	}
}

func (b *bucket) Stop(ctx context.Context, id, reason string) error {
	return b.end(ctx, id, func(run *Run) { run.Phase, run.Reason = Stopped, item.Shorten(reason, 4000) })
}

func (b *bucket) Finish(ctx context.Context, id string, claims Counts) error {
	return b.end(ctx, id, func(run *Run) { run.finish(claims) })
}

func (b *bucket) end(ctx context.Context, id string, change func(*Run)) error {
	if _, err := b.Update(ctx, id, change); !errors.Is(err, ErrEnded) {
		return err
	}
	return nil
}

func (b *bucket) SpendCommand(ctx context.Context, run *Run) error {
	run.State.SpendCommands(run.Command)
	_, err := b.nats.Commit(ctx, b.nats.SwapMsg(runKey, run, run.revision.seq))
	return err
}

func (b *bucket) Confirm(ctx context.Context, run *Run) error {
	_, err := b.nats.Commit(ctx, broker.If(b.nats.DeleteMsg(confirmKey), b.nats.Subject(runKey), run.revision.seq))
	return err
}

func (b *bucket) Archive(ctx context.Context, run *Run) error {
	past := *run
	past.State, past.Reached, past.ClaimCounts, past.Witnesses = MigrationState{}, nil, nil, nil
	_, err := b.nats.Commit(ctx, b.nats.PutMsg(historyPrefix+strconv.Itoa(run.Number), &past))
	return err
}

func (b *bucket) History(ctx context.Context) ([]*Run, error) {
	var runs []*Run
	_, err := b.nats.Scan(ctx, b.nats.Subject(historyPrefix+"*"), 0, 0, func(m *broker.Message) error {
		run := &Run{}
		runs = append(runs, run)
		return m.Decode(run)
	})
	return runs, err
}
