package connector

import (
	"context"
	"time"
)

// A Destination holds migrated records. It is safe for concurrent use, and building one
// does no I/O. It is either Direct or Transactional.
type Destination interface {
	Traits() Traits
	// Canonical names the record under each key, so that two keys get the same text exactly
	// when they reach the same record. It also takes the values of the `match` fields.
	// The text does not depend on the destination's address.
	Canonical(ctx context.Context, keys []Object) ([]Name, error)
	Close() error
}

// A Name is a key in canonical form, or the reason why no record can have that key.
type Name struct {
	Text    string
	Failure *Failure
}

// Traits tell the engine how a destination behaves. Only Key and Address are required.
type Traits struct {
	// Key lists the fields that name a record: Options.Key, and any that a URL or path takes.
	Key []string
	// Address tells this destination from any other. Tracking is bound to it. It holds no credentials.
	Address string
	// WriteFormat changes whenever the same record would be written differently, which writes every record again.
	WriteFormat string
	// Concurrency is the number of records in flight, or 0 where they travel in bulk.
	Concurrency int
	// Group is the number of records that one request carries, where that is more than one.
	Group int
	// WriteTimeout is how long a write can still land after its sender died. Recovery waits that long.
	WriteTimeout time.Duration

	// AssignsKeys says that Write accepts a request with no Key. A Direct destination is then a Creator.
	AssignsKeys bool
	// Traceable says that Creator.Trace can nearly always tell what became of a create. Without it, the
	// engine has only a few creates in flight, so that a crash leaves few of them ambiguous.
	Traceable bool
	// ThenUpdates says that an update follows each create, for the fields which that ignores.
	ThenUpdates bool
	// OnlySearches says that Trace never repeats a create, so that the intent can leave out its passwords.
	OnlySearches bool
	// ReusesKeys says that a key assigned in an aborted transaction may be assigned again.
	ReusesKeys bool
	// ReplacesRecord says that a write replaces all that Read returns, whatever the record's fields.
	ReplacesRecord bool
	// Fetches says that a write stores bytes which the record only names. The destination is then a Rechecker.
	Fetches bool
	// Uploads, beside Fetches, says that Read does not show those bytes, so they are never saved. FixedContent
	// says that only a create can send them, so that a record whose bytes change is replaced by a new one.
	Uploads, FixedContent bool

	// Literal says that the connector talks to the store itself, and not to an API in front of it: Canonical
	// knows which keys are the same, Read gives values as Write takes them, Result.Differing is filled,
	// and a delete that is Done has happened. Otherwise the engine checks each of these by reading.
	Literal bool
	// NeedsWitness says that a "not found" may come from a gateway; see Result.Absence. The engine then
	// believes one only while it can read a record that is known to exist.
	NeedsWitness bool
	// View changes whenever the same stored record would be read differently. It is empty where records are read as they are.
	View string
	// Unread lists the fields that can be written and are never read back.
	Unread []string
	// Scopes lists the match fields that say where to look, such as the issue of a comment. A read by
	// match may fail if that place does not exist.
	Scopes []string
}

// Records reads and changes records. Every method returns one Result per request, in order.
// An error stops the run; results returned beside it still hold. Once ctx is cancelled no
// further request starts.
type Records interface {
	// Read gives each record as it is stored, or a nil Record where there is none.
	// Writing such a record back must restore it exactly. A key may come several times.
	Read(ctx context.Context, requests []Request) ([]Result, error)
	// Write sets the given fields and leaves others alone, creating the record if need be.
	// Writing twice leaves one copy. Unless the destination is owned and the key is given,
	// it returns the record as a Read would now give it.
	Write(ctx context.Context, requests []Request) ([]Result, error)
	// Delete removes records. One that is already gone is a success. Unless the destination is owned
	// or Literal, it reads each key again, and returns the record if it is still there.
	Delete(ctx context.Context, requests []Request) ([]Result, error)
}

// A Direct destination applies each write at once, so the intent is stored before it.
type Direct interface {
	Destination
	Records
}

// A Creator is a Direct destination that assigns keys. Its Write never sends a create twice
// unless it knows that this makes no second record: where it cannot find out what became of
// one, the Result is Unsure and, unless Unfinished, fails as ambiguous.
type Creator interface {
	Direct
	// Trace finds out what became of creates whose outcome was never recorded. Each request has
	// the Record, Match, Token and Sent of its create. It gives the record and its Key, or a nil
	// Record if there is provably none, or fails as ambiguous. It may repeat a create under its token.
	Trace(ctx context.Context, requests []Request) ([]Result, error)
}

// A Transactional destination shows no write until Commit, so the intent is stored between
// Write and Commit, with assigned keys and values as stored. After a *Transient error from
// Begin or from a method of Records, the whole transaction is tried again.
type Transactional interface {
	Destination
	Begin(ctx context.Context) (Tx, error)
}

// A Tx is one transaction. Its Read locks the records where the destination can.
type Tx interface {
	Records
	// Commit applies the writes. After an error, any of them may have been applied.
	// It calls Permit just before it makes anything visible.
	Commit(ctx context.Context) error
	// Rollback discards the writes. After Commit it does nothing.
	Rollback()
}

// Inspect runs read on the records of d, in a transaction that is discarded if d has them.
func Inspect(ctx context.Context, d Destination, read func(Records) error) error {
	if direct, ok := d.(Direct); ok {
		return read(direct)
	}
	tx, err := d.(Transactional).Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return read(tx)
}
