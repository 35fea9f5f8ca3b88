// Package kv stores what jetferry knows of a migration: its tracking, its runs and their claims.
//
// Start with [Store], whose three parts are all that other packages use. Keys, revisions and the
// layout of the NATS bucket are known only to the files named bucket*.go, and to [Monitor] and [Pacer].
// [Tokens] is a separate store, for OAuth2.
package kv

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/tracking"
)

// MaxItems is the most items that one call may read or write. It leaves room for a claim in a commit of 1,000 messages.
const MaxItems = 900

var (
	// ErrConflict says that another process came first, and that nothing was stored.
	ErrConflict = broker.ErrConflict
	// ErrEnded says that a run is no longer live.
	ErrEnded = errors.New("the run has ended")
)

// A Store holds one migration. It is safe for concurrent use, by any number of processes.
//
// Each write is atomic. A write that is "fenced" gives ErrConflict once its run was stopped or a later
// one has opened. After any other error, it is not known whether the write was stored.
type Store interface {
	Reader
	Worker
	Leader
}

// A Reader reads a Store and changes nothing.
type Reader interface {
	// Run reads the latest run. Its Number is 0 if there has been none.
	Run(ctx context.Context) (*Run, error)
	// History lists the archived runs, in no order.
	History(ctx context.Context) ([]*Run, error)
	// Monitor starts to follow a run and its claims.
	Monitor(run *Run) *Monitor
	// Intent reads the tracking that a held claim would leave if its holder died now.
	// It gives ErrConflict if the claim has changed since it was read.
	Intent(ctx context.Context, claim *Claim) ([]*tracking.Item, error)

	// Get fills in the current tracking of an item, given its Identity or Row. If there is none, State stays empty.
	Get(ctx context.Context, t *tracking.Item) error
	// Scan passes on all tracking, oldest first, and at least as new as it was when the call began.
	Scan(ctx context.Context, each func(Change) error) error
	// Skim is Scan for what was stored after a revision. Of each record it may leave out Fields
	// and the evidence beside them, so its items must not be stored again.
	Skim(ctx context.Context, after Revision, each func(Change) error) error
	// Revision advances whenever anything in the store changes.
	Revision(ctx context.Context) (Revision, error)

	// Vault reads the key to a file destination's saved copies. Its Key is nil if there is none.
	Vault(ctx context.Context) (connector.Vault, error)
}

// A Worker is what a replica needs to work on a batch: Claim, Load, Intend before each write to
// a destination, and Settle. Intend and Settle give ErrConflict if another process has changed
// the claim since it was read. Otherwise they leave it ready for the next call.
type Worker interface {
	Reader

	// Claim reads the claim under a batch number. It may be of another run, or have Run 0 if there is none.
	Claim(ctx context.Context, batch int) (*Claim, error)
	// Load is Get for many items. What it reads is at least as new as a run or claim that the caller has seen.
	Load(ctx context.Context, items []*tracking.Item, seen Stored) error
	// Unpack fills in an item's tracking from the Data of a Change.
	Unpack(ctx context.Context, data []byte, t *tracking.Item) error
	// Intend stores the claim, which must have a Holder, with the tracking that a crash should leave. It is fenced.
	Intend(ctx context.Context, run *Run, claim *Claim, items []*tracking.Item) error
	// Settle stores the claim with no holder, together with the items' tracking. An item with no State
	// loses its tracking. It is fenced unless the claim is held, since every opener waits for those.
	Settle(ctx context.Context, run *Run, claim *Claim, items []*tracking.Item) error
	// Confirm gives ErrConflict unless the run is still as it was read. Unlike a read, it cannot be
	// answered by a NATS leader that was deposed and does not know yet.
	Confirm(ctx context.Context, run *Run) error
}

// A Leader opens, changes and ends runs, and writes tracking outside any batch.
type Leader interface {
	// Open stores next as the latest run, and fences off all earlier ones. It gives ErrConflict if
	// previous has changed since it was read. It sets next.Fence, which the stored run gets
	// only once the leader passes it to Update.
	Open(ctx context.Context, previous, next *Run) error
	// MonitorAfter is Monitor for a run that has just opened. It also shows the claims that earlier runs have left.
	MonitorAfter(run, previous *Run) *Monitor
	// Update changes the run with this ID and gives the result, or ErrEnded unless it is the latest and
	// live. It may call change several times. A change to the phase Stopped fences the run off.
	Update(ctx context.Context, id string, change func(*Run)) (*Run, error)
	// Stop ends a run early and fences it off. Finish ends one whose batches are all settled, given
	// the sum of their counts. Both leave a run that has ended as it is.
	Stop(ctx context.Context, id, reason string) error
	Finish(ctx context.Context, id string, claims Counts) error
	// SpendCommand keeps the rollback command of a run that has ended from being served again.
	// It gives ErrConflict if the run has changed since it was read.
	SpendCommand(ctx context.Context, run *Run) error
	// Archive adds a run that has ended to the history.
	Archive(ctx context.Context, run *Run) error

	// Put stores the tracking of at least one item, and Remove drops that with these tokens. Both are fenced.
	Put(ctx context.Context, run *Run, items ...*tracking.Item) error
	Remove(ctx context.Context, run *Run, tokens []string) error
	// SetVault replaces the vault. It is fenced.
	SetVault(ctx context.Context, run *Run, vault connector.Vault) error
}

// Stored is a *Run or a *Claim, as it was read from a Store or written to one.
type Stored interface {
	// Revision is where it was stored.
	Revision() Revision
	key() string
}

// A Change is the tracking of one item or failed row, as a scan meets it. One that changes during the scan comes again.
type Change struct {
	// Token is that of tracking.Item.
	Token    string
	Revision Revision
	// Tracking is nil if it was removed.
	Tracking *tracking.Item
	// Data is the tracking in the store's own encoding, for Unpack.
	Data []byte
	// Object names the large object that holds the tracking, if any, which a sweep must keep.
	Object string
	// Was is the state in which a lagging NATS replica showed the item earlier in this scan, if it did.
	Was tracking.State
}

// Row is the number of a failed row, and 0 for an item.
func (c Change) Row() int { return tracking.RowOf(c.Token) }

// A Revision is a point in the history of a Store. The zero Revision comes before all others.
type Revision struct{ seq uint64 }

// IsZero reports whether r is the zero Revision.
func (r Revision) IsZero() bool { return r.seq == 0 }

// Compare orders revisions from the oldest to the newest.
func (r Revision) Compare(other Revision) int { return cmp.Compare(r.seq, other.seq) }

// Max gives the newer of two revisions.
func (r Revision) Max(other Revision) Revision { return Revision{max(r.seq, other.seq)} }

// FarBefore reports whether r is so much older than other that the server, having read other, has to load r from disk.
func (r Revision) FarBefore(other Revision) bool {
	const cachedRevisions = 16 << 10
	return r.seq+cachedRevisions < other.seq
}

// MarshalJSON implements json.Marshaler.
func (r Revision) MarshalJSON() ([]byte, error) { return strconv.AppendUint(nil, r.seq, 10), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (r *Revision) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &r.seq) }
