package kv

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/lease"
)

const (
	runKey = "run.state"
	// The fence is rewritten whenever a run opens or stops. Work is conditional on its revision.
	fenceKey = "run.fence"
)

// Kind is what a run does.
type Kind string

// The kinds of run.
const (
	Migrate  Kind = "migrate"
	Replay   Kind = "replay"
	Rollback Kind = "rollback"
	Forget   Kind = "forget"
	Resolve  Kind = "resolve"
	Import   Kind = "import"
)

// Batched reports whether runs of this kind have batches. The others change tracking alone.
func (k Kind) Batched() bool { return k == Migrate || k == Replay || k == Rollback }

// Phase is how far a run has come.
type Phase string

// The phases of a run. A sealed run has all its batches in the queue.
const (
	Discovering Phase = "discovering"
	Sealed      Phase = "sealed"
	Done        Phase = "done"
	Stopped     Phase = "stopped"
)

// ErrEnded says that a run is no longer live.
var ErrEnded = errors.New("the run has ended")

// A Run is the latest run of a migration.
type Run struct {
	V      format.Version `json:"v"`
	Number int            `json:"number"`
	// ID is unique even where a bucket was deleted and the numbers began again.
	ID     string       `json:"id"`
	Kind   Kind         `json:"kind"`
	Phase  Phase        `json:"phase"`
	Paused bool         `json:"paused,omitzero"`
	Reason string       `json:"reason,omitzero"`
	Owner  lease.Holder `json:"owner"`
	Opened time.Time    `json:"opened"`
	Ended  time.Time    `json:"ended,omitzero"`
	// User and Definition say who opened the run, and from which file.
	User       string `json:"user,omitzero"`
	Definition string `json:"definition,omitzero"`
	// Fence is the revision of the fence that this run wrote.
	Fence       uint64    `json:"fence,omitzero"`
	Fingerprint item.Hash `json:"fingerprint,omitzero"`

	Force  bool `json:"force,omitzero"`
	Update bool `json:"update,omitzero"`
	// Whole says that a rollback is of all the migration.
	Whole       bool `json:"whole,omitzero"`
	UndoRun     int  `json:"undo_run,omitzero"`
	MaxFailures *int `json:"max_failures,omitzero"`
	// Retries says that the leader tries blocked items again.
	Retries bool `json:"retries,omitzero"`
	// Command is the rollback command that this run serves.
	Command Mark `json:"command,omitzero"`

	Batches int `json:"batches,omitzero"`
	// Passes counts the times that the owner waited for all batches before it went on.
	Passes int `json:"passes,omitzero"`
	// Reached is the scan that is finished once the run is done.
	Reached *Scan `json:"reached,omitzero"`
	// Counts are the owner's. The claims hold the rest, until the run goes into history.
	Counts Counts `json:"counts"`
	// Tallied says that Counts.States is kept, and Settled sums the claims of a run that is done.
	Tallied bool    `json:"tallied,omitzero"`
	Settled *Counts `json:"settled,omitzero"`

	// Witnesses are records that were there when the run began.
	Witnesses []Witness `json:"witnesses,omitempty"`
	// UnderParent lists the destinations at which a migration that this one depends on makes and deletes records.
	UnderParent []string `json:"under_parent,omitempty"`

	State MigrationState `json:"standing"`

	// Stored is the message that this was read from.
	Stored *broker.Message `json:"-"`
}

// A Witness is a record that is known to exist. Reading it tells a record's absence from an outage.
type Witness struct {
	Destination string         `json:"destination"`
	Identity    item.Identity  `json:"identity"`
	Key         jsontext.Value `json:"key"`
}

// A Mark is a position in the rollback stream.
type Mark struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

// Covers reports whether other is at or before m. Sequences start again when a stream is
// made anew, as after a restore, so the time must agree.
func (m Mark) Covers(other Mark) bool { return other.Seq <= m.Seq && !other.Time.After(m.Time) }

// Stamp ties a hash to the generation.
func (r *Run) Stamp(h item.Hash) item.Hash {
	if r.State.Generation == 0 {
		return h
	}
	return h.With(item.HashText(strconv.Itoa(r.State.Generation)))
}

// Live reports whether the run may still be worked on.
func (r *Run) Live() bool { return r.Phase == Discovering || r.Phase == Sealed }

// Run reads the latest run. Its Number is 0 if there has been none.
func (b *Bucket) Run(ctx context.Context) (run *Run, err error) {
	run = &Run{}
	m, err := b.store.Get(ctx, runKey, run)
	m.Subject = b.store.Subject(runKey)
	run.Stored = &m
	return run, err
}

type fence struct {
	V   format.Version `json:"v"`
	Run int            `json:"run"`
}

// Open stores next in place of previous and moves the fence, or gives broker.ErrConflict.
func (b *Bucket) Open(ctx context.Context, previous, next *Run) error {
	seq, err := b.store.Commit(ctx, b.store.SwapMsg(runKey, next, previous.Stored.Seq), b.store.PutMsg(fenceKey, &fence{Run: next.Number}))
	next.Fence = seq + 1
	return err
}

// Change applies change to the run with this ID while it is live, and gives the result.
// Ending a run moves the fence.
func (b *Bucket) Change(ctx context.Context, id string, change func(*Run)) (*Run, error) {
	for {
		run, err := b.Run(ctx)
		if err != nil {
			return nil, err
		}
		if run.ID != id || !run.Live() {
			return run, ErrEnded
		}
		if change(run); !run.Live() {
			run.Ended = time.Now().UTC()
		}
		messages := []*nats.Msg{b.store.SwapMsg(runKey, run, run.Stored.Seq)}
		if run.Phase == Stopped {
			messages = append(messages, b.store.PutMsg(fenceKey, &fence{Run: run.Number}))
		}
		if run.Stored.Seq, err = b.store.Commit(ctx, messages...); !errors.Is(err, broker.ErrConflict) {
			return run, err
		}
	}
}

// Stop ends a run early. One that has already ended is left as it is.
func (b *Bucket) Stop(ctx context.Context, id, reason string) error {
	return b.end(ctx, id, func(run *Run) { run.Phase, run.Reason = Stopped, item.Shorten(reason, 4000) })
}

// Close ends a run whose work is all done.
func (b *Bucket) Close(ctx context.Context, id string, settled Counts) error {
	return b.end(ctx, id, func(run *Run) {
		// An import leaves claims held, which a sum would hide.
		if run.Kind != Import {
			run.Settled = &settled
		}
		if run.Phase = Done; run.Command.Seq > 0 {
			run.State.SpendCommands(run.Command)
		}
		if run.Reached != nil {
			run.State.FinishScan(run.Reached)
		}
	})
}

func (b *Bucket) end(ctx context.Context, id string, change func(*Run)) error {
	if _, err := b.Change(ctx, id, change); !errors.Is(err, ErrEnded) {
		return err
	}
	return nil
}

// Spend marks the command of a run that has ended as not to be served again.
func (b *Bucket) Spend(ctx context.Context, run *Run) error {
	run.State.SpendCommands(run.Command)
	_, err := b.store.Commit(ctx, b.store.SwapMsg(runKey, run, run.Stored.Seq))
	return err
}

// Archive adds an ended run to the history.
func (b *Bucket) Archive(ctx context.Context, run *Run) error {
	past := *run
	past.State, past.Reached, past.Settled, past.Witnesses = MigrationState{}, nil, nil, nil
	_, err := b.store.Commit(ctx, b.store.PutMsg("history."+strconv.Itoa(run.Number), &past))
	return err
}

// History lists the runs before the latest.
func (b *Bucket) History(ctx context.Context) (runs []*Run, err error) {
	_, err = b.store.Scan(ctx, b.store.Subject("history.*"), 0, 0, func(m *broker.Message) error {
		runs = append(runs, &Run{})
		return m.Decode(runs[len(runs)-1])
	})
	return runs, err
}

// Confirm reports whether run, as read, is still the latest state. Unlike a read, it cannot
// be answered by a leader that has been deposed and does not know yet.
func (b *Bucket) Confirm(ctx context.Context, run *Run) (bool, error) {
	_, err := b.store.Commit(ctx, broker.If(b.store.DeleteMsg("confirm"), b.store.Subject(runKey), run.Stored.Seq))
	return err == nil, err
}
