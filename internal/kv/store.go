// Package kv stores what jetferry knows of a migration: its tracking, its runs and their claims.
//
// Start with [Store], whose three parts are all that other packages use, and with [Ledger], which says how
// segments make up tracking. Keys and the layout of the NATS bucket are known only to the files named
// bucket*.go, and to [Monitor]. [Tokens] is a separate store, for OAuth2.
package kv

import (
	"context"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/tracking"
)

// MaxItems is the most items in one segment.
const MaxItems = 4000

var (
	// ErrConflict says that another process has changed what the call depends on.
	ErrConflict = broker.ErrConflict
	// ErrEnded says that a run is no longer live.
	ErrEnded = errors.New("the run has ended")
)

// A Store holds one migration. It is safe for concurrent use, by any number of processes.
//
// Each write is atomic. After an error, it is not known whether it was stored.
// Whatever finds that stored tracking is missing gives ErrDamaged.
type Store interface {
	Reader
	Worker
	Leader
}

// A Reader reads a Store and changes nothing.
type Reader interface {
	// Run reads the latest run. Its Number is 0 if there has been none. Beside ErrDamaged, it gives what is left.
	Run(ctx context.Context) (*Run, error)
	// History lists the archived runs, in no order.
	History(ctx context.Context) ([]*Run, error)
	// Monitor starts to follow a run and its claims.
	Monitor(run *Run) *Monitor
	// Claim reads the claim in a slot.
	Claim(ctx context.Context, run *Run, slot int) (*Claim, error)
	// Tracking reads what was saved with a claim. It may give ErrConflict if the claim has changed since it was read.
	Tracking(ctx context.Context, claim *Claim) ([]*tracking.Item, error)

	// Scan passes on all tracking as a crash would leave it, oldest first, and at least as new as it was when the call began.
	// An item comes once, unless another process compacts the segments meanwhile. Only at its end has it checked all of them.
	Scan(ctx context.Context, each func(Change) error) error
	// Skim is Scan for what was stored after a position, with the items of [tracking.Entry.Skim].
	Skim(ctx context.Context, after Position, each func(Change) error) error
	// Glance is a faster Skim of all tracking, with the items of a [tracking.Skimmer], which must not be kept.
	Glance(ctx context.Context, each func(Change) error) error
	// GlanceBack is Glance for all that was settled when a run was read, newest first. It gives ErrConflict after a compaction.
	GlanceBack(ctx context.Context, run *Run, each func(Change) error) error
	// Find gives the newest entry of each of these items that has one after a position. It may give
	// ErrDiverged, and after a compaction ErrConflict.
	Find(ctx context.Context, run *Run, after Position, tokens []string) (map[string]tracking.Entry, error)
	// Segments passes on the entries of each segment that was settled after a position, with the position
	// that it leads to. It may give ErrDiverged, even at its end.
	Segments(ctx context.Context, run *Run, after Position, each func(Position, []tracking.Entry) error) error
	// CountSegments is a quick check for damage, for a caller that does not read them.
	CountSegments(ctx context.Context, run *Run) error

	// Revision advances whenever anything in the store changes.
	Revision(ctx context.Context) (Revision, error)
	// Vault reads the key to a file destination's saved copies. Its Key is nil if there is none.
	Vault(ctx context.Context) (connector.Vault, error)
}

// A Worker is what a replica needs to work on a batch: Reserve, Claim, and Save before each write to a destination and at the end.
type Worker interface {
	Reader
	// Reserve must come before a batch's claim is first saved. It gives ErrEnded if the run has ended without it.
	Reserve(ctx context.Context, run *Run, batch int) error
	// Save stores a claim with all the tracking that its batch has changed. An item with no State loses its tracking.
	// It gives ErrConflict if another process has changed the claim since it was read.
	Save(ctx context.Context, run *Run, claim *Claim, items []*tracking.Item) error
	// Confirm gives ErrConflict unless the run is still as it was read. Unlike a read, it cannot be
	// answered by a NATS leader that was deposed and does not know yet.
	Confirm(ctx context.Context, run *Run) error
}

// A Leader opens, changes and ends runs, and writes tracking outside any batch.
type Leader interface {
	// Open stores next as the latest run, so that earlier ones can reserve no more. It gives ErrConflict if previous has
	// changed since it was read. It sets next.Fence, which the stored run gets only once the leader passes it to Update.
	Open(ctx context.Context, previous, next *Run) error
	// TakeOver follows Open, once every reserved claim is final. It is given the checkpoint of a Monitor of the previous run.
	TakeOver(ctx context.Context, run *Run, earlier Checkpoint) (*Run, error)
	// Update changes the run with this ID and gives the result, or ErrEnded unless it is the latest and
	// live. It may call change several times.
	Update(ctx context.Context, id string, change func(*Run)) (*Run, error)
	// Stop ends a run early, and Finish one whose batches the monitor has seen complete. Both leave a run that has ended as it is.
	Stop(ctx context.Context, id, reason string) error
	Finish(ctx context.Context, monitor *Monitor) error
	// Account stores what the monitor has seen of a stopped or paused run, so that a loss of its last segments would show.
	Account(ctx context.Context, monitor *Monitor) error
	// SpendCommand keeps the rollback command of a run that has ended from being served again.
	// It gives ErrConflict if the run has changed since it was read.
	SpendCommand(ctx context.Context, run *Run) error
	// Archive adds a run that has ended to the history.
	Archive(ctx context.Context, run *Run) error

	// Put stores the tracking of up to MaxItems different items, in a live run that has queued no batch.
	Put(ctx context.Context, run *Run, items []*tracking.Item) error
	// PutClaim is Put for the intent of a claim that was held in another bucket.
	PutClaim(ctx context.Context, run *Run, claim *Claim, items []*tracking.Item) error
	// Replace makes all tracking that of the entries, one for each item, in one step. Compact rewrites the tracking
	// that counts, if that is worth it. Both need the latest run as it is stored, with no batch out, and give it as it then is.
	Replace(ctx context.Context, run *Run, entries func(add func(tracking.Entry) error) error) (*Run, error)
	Compact(ctx context.Context, run *Run) (*Run, error)
	// SetVault replaces the vault, or gives ErrEnded unless the run is the latest.
	SetVault(ctx context.Context, run *Run, vault connector.Vault) error
}

// A Change is the tracking of one item or failed row, as a scan meets it.
type Change struct {
	// Token is that of tracking.Item.
	Token string
	// Tracking is nil if it was removed. Its keys and values, like Entry, share the memory of a whole segment.
	Tracking *tracking.Item
	Entry    tracking.Entry
}

// Row is the number of a failed row, and 0 for an item.
func (c Change) Row() int { return tracking.RowOf(c.Token) }

// A Revision is a point in the history of a Store. The zero Revision comes before all others.
type Revision struct{ seq uint64 }

// IsZero reports whether r is the zero Revision.
func (r Revision) IsZero() bool { return r.seq == 0 }

// Max gives the newer of two revisions.
func (r Revision) Max(other Revision) Revision { return Revision{max(r.seq, other.seq)} }

// MarshalJSON implements json.Marshaler.
func (r Revision) MarshalJSON() ([]byte, error) { return strconv.AppendUint(nil, r.seq, 10), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (r *Revision) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &r.seq) }
