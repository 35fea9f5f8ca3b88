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
	// Fence is what the run's fenced writes depend on. In the store it is zero until the run is Ready.
	Fence       Revision  `json:"fence,omitzero"`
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
	Command CommandPosition `json:"command,omitzero"`

	Batches int `json:"batches,omitzero"`
	// Passes counts the times that the owner waited for all batches before it went on.
	Passes int `json:"passes,omitzero"`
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

	State MigrationState `json:"standing"`

	revision Revision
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

// Stamp mixes State.Generation into a hash, so that a new generation makes every item look changed.
func (r *Run) Stamp(h item.Hash) item.Hash {
	if r.State.Generation == 0 {
		return h
	}
	return h.With(item.HashText(strconv.Itoa(r.State.Generation)))
}

// Live reports whether the run may still be worked on.
func (r *Run) Live() bool { return r.Phase == Discovering || r.Phase == Sealed }

// Ready reports whether the leader has taken over from earlier runs, so that replicas may work on the batches.
func (r *Run) Ready() bool { return !r.Fence.IsZero() }

// Revision implements Stored.
func (r *Run) Revision() Revision { return r.revision }

// finish makes the run done, given the sum of its claims.
func (r *Run) finish(claims Counts) {
	r.Phase = Done
	// An import leaves claims held, which a sum would hide.
	if r.Kind != Import {
		r.ClaimCounts = &claims
	}
	if r.Command.Seq > 0 {
		r.State.SpendCommands(r.Command)
	}
	if r.Reached != nil {
		r.State.FinishScan(r.Reached)
	}
}

// A Claim is the state of one batch. Later runs store theirs in its place.
type Claim struct {
	V     format.Version `json:"v"`
	Run   int            `json:"run"`
	Batch int            `json:"batch"`
	Size  int            `json:"size"`
	// Holder is the replica that may be writing. A claim that has one has an intent.
	Holder *lease.Holder `json:"holder,omitzero"`
	// Complete says that every entry has an outcome. Until then, Finished lists those that have.
	Complete bool   `json:"complete,omitzero"`
	Finished []int  `json:"finished,omitempty"`
	Counts   Counts `json:"counts"`
	// WriteTimeoutMS is how long a request may still land after the holder is gone.
	WriteTimeoutMS int64 `json:"linger_ms,omitzero"`

	// StoredAt is when the server stored a claim that was read.
	StoredAt time.Time `json:"-"`

	revision Revision
	// held says that the claim has a holder in the store, whatever Holder has been set to since.
	held bool
	// intent is the stored intent, which may point to a large object.
	intent []byte
}

// Revision implements Stored.
func (c *Claim) Revision() Revision { return c.revision }

// WriteTimeout is WriteTimeoutMS as a duration.
func (c *Claim) WriteTimeout() time.Duration {
	return time.Duration(c.WriteTimeoutMS) * time.Millisecond
}

// InPlaceOf prepares a new claim to be stored over one that was read under the same batch number.
func (c *Claim) InPlaceOf(old *Claim) { c.revision = old.revision }
