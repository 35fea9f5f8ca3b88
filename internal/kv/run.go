package kv

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/lease"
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

// A Run is one run of a migration. Only the latest can be live.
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
	// Fence is the revision at which the run opened. In the store it is zero until the run is Ready.
	Fence       Revision  `json:"fence,omitzero"`
	Fingerprint item.Hash `json:"fingerprint,omitzero"`

	Force  bool `json:"force,omitzero"`
	Update bool `json:"update,omitzero"`
	// Scans says that the run reads the source for all that needs a write.
	Scans bool `json:"scans,omitzero"`
	// Series is set if the run is a follower's window. It is the number of the first of the windows that have come one after another.
	Series int `json:"series,omitzero"`
	// Whole says that a rollback is of all the migration.
	Whole       bool `json:"whole,omitzero"`
	UndoRun     int  `json:"undo_run,omitzero"`
	MaxFailures *int `json:"max_failures,omitzero"`
	// Retries says that the leader tries blocked items again.
	Retries bool `json:"retries,omitzero"`
	// Adopts says that it adopts the records that a destination names in refusing a create.
	Adopts bool `json:"adopts,omitzero"`
	// Command is the rollback command that this run serves, and CommandID its sender's name for it.
	Command   CommandPosition `json:"command,omitzero"`
	CommandID string          `json:"command_id,omitzero"`

	Batches int `json:"batches,omitzero"`
	// Reached is the scan that is finished once the run is done.
	Reached *Scan `json:"reached,omitzero"`
	// Counts are the owner's. The claims hold the rest, until the run goes into history.
	Counts Counts `json:"counts"`
	// Tallied says that Counts.States is kept.
	Tallied bool `json:"tallied,omitzero"`
	// ClaimCounts sums the claims of a run that is done.
	ClaimCounts *Counts `json:"settled,omitzero"`

	// Witnesses are records that were there when the run began.
	Witnesses []Witness `json:"witnesses,omitempty"`
	// UnderParent lists the destinations at which a migration that this one depends on makes and deletes records.
	UnderParent []string `json:"under_parent,omitempty"`

	State  MigrationState `json:"standing"`
	Ledger Ledger         `json:"ledger,omitzero"`

	revision Revision
	// damaged says that the bucket has lost a later run.
	damaged bool
}

// A Witness is a record that is known to exist. Reading it tells a record's absence from an outage.
type Witness struct {
	Destination string         `json:"destination"`
	Identity    item.Identity  `json:"identity"`
	Key         jsontext.Value `json:"key"`
}

// A CommandPosition is the place of a command in the rollback stream.
type CommandPosition struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

// Covers reports whether other is at or before p. Sequences start again when a stream is
// made anew, as after a restore, so the time must agree.
func (p CommandPosition) Covers(other CommandPosition) bool {
	return other.Seq <= p.Seq && !other.Time.After(p.Time)
}

// WithGeneration mixes State.Generation into a hash, so that a new generation makes every item look changed.
func (r *Run) WithGeneration(h item.Hash) item.Hash {
	if r.State.Generation == 0 {
		return h
	}
	return h.With(item.HashText(strconv.Itoa(r.State.Generation)))
}

// IsWindow reports whether a follower has opened the run to apply some changes.
func (r *Run) IsWindow() bool { return r.Series > 0 }

// AddEarlierWindows makes a window the sum of its series. It keeps only its own failures, since the earlier ones were tried again.
func (r *Run) AddEarlierWindows(series *Run) {
	r.Counts.Add(series.Counts.Finished())
	r.Opened = series.Opened
}

// Live reports whether the run may still be worked on.
func (r *Run) Live() bool { return r.Phase == Discovering || r.Phase == Sealed }

// Ready reports whether the leader has taken over from earlier runs, so that replicas may work on the batches.
func (r *Run) Ready() bool { return !r.Fence.IsZero() }

// Revision is where the run was stored.
func (r *Run) Revision() Revision { return r.revision }

// finish makes the run done, given the checkpoint after its last batch.
func (r *Run) finish(last Checkpoint) {
	r.Phase = Done
	r.Advance(last)
	// An import may leave claims held, for the next run to recover.
	if r.Kind != Import {
		r.ClaimCounts, r.Ledger.Totals = new(r.Ledger.Totals.Counts), Totals{}
		// No batch was queued for the slots after these.
		r.Ledger.Reserved = max(r.Ledger.Settled, r.SlotOf(r.Batches))
	}
	if r.Command.Seq > 0 {
		r.State.SpendCommands(r.Command)
	}
	if r.Reached != nil {
		r.State.FinishScan(r.Reached)
	}
}

// A Claim is the state of one batch. Its Run is 0 until somebody has worked on the batch.
type Claim struct {
	Run   int `json:"run,omitzero"`
	Batch int `json:"batch,omitzero"`
	Size  int `json:"size,omitzero"`
	// Holder is the replica that may be writing. The tracking of a claim that has one is its intent.
	Holder *lease.Holder `json:"holder,omitzero"`
	// Complete says that every entry has an outcome. Until then, Finished lists those that have.
	Complete bool  `json:"complete,omitzero"`
	Finished []int `json:"finished,omitempty"`
	// Closed says that a later run has taken over, so that nobody may work on the batch any more.
	Closed bool   `json:"closed,omitzero"`
	Counts Counts `json:"counts,omitzero"`
	// WriteTimeoutMS is how long a request may still land after the holder is gone.
	WriteTimeoutMS int64 `json:"linger_ms,omitzero"`

	// stored is the segment as it was read or written, in this half.
	stored *segment
	half   int
}

// Final reports whether the claim and its tracking will never change.
func (c *Claim) Final() bool { return c.Complete || c.Closed }

// Slot is the number of the claim's segment.
func (c *Claim) Slot() int { return c.stored.Slot }

// Revision is where the claim was stored.
func (c *Claim) Revision() Revision { return c.stored.revision }

// WriteTimeout is WriteTimeoutMS as a duration.
func (c *Claim) WriteTimeout() time.Duration {
	return time.Duration(c.WriteTimeoutMS) * time.Millisecond
}

// Close marks a claim that has no holder as one that a later run has taken over.
func (c *Claim) Close(now time.Time) {
	c.Closed, c.WriteTimeoutMS = true, LateWrite{c.stored.storedAt, c.WriteTimeoutMS}.Left(now).Milliseconds()
}
