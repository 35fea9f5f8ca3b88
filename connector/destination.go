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

// Traits tell the engine what it cannot learn by calling.
type Traits struct {
	// Key lists the fields that name a record: `key`, and any that a URL or path takes.
	Key []string
	// Address tells this destination from any other. It holds no credentials.
	Address string
	// WriteFormat changes whenever the same record would be written differently.
	WriteFormat string
	// Concurrency is the number of records in flight, or 0 where they travel in bulk.
	Concurrency int
	// WriteTimeout is how long a write can still land after its sender died.
	WriteTimeout time.Duration
	// AssignsKeys says that Write accepts a request with no Key. A Direct one is then a Creator.
	AssignsKeys bool
	// Traceable says that a Creator can nearly always tell what became of a create.
	// Without it, the intent is kept to the requests in flight.
	Traceable bool
	// Group is the number of records that one request carries, where that is more than one.
	Group int
	// ReusesKeys says that a key assigned in an aborted transaction may be assigned again.
	ReusesKeys bool
	// ReplacesRecord says that a write replaces all that Read returns, whatever the record's fields.
	ReplacesRecord bool
	// Fetches says that a write stores bytes which the record only names. It is then a Rechecker.
	Fetches bool

	// Literal says that the connector sees the store itself: Canonical knows which keys are the same,
	// Read gives values as Write takes them, Result.Differing is kept, and a delete that is Done has
	// happened. Of any other destination, the engine believes only what a Read shows.
	Literal bool
	// NeedsWitness says that Read may answer with a Result.Absence.
	NeedsWitness bool
	// View changes whenever the same stored record would be read differently. It is empty where records are read as they are.
	View string
	// Unread lists the fields that can be written and are never read back.
	Unread []string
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
	// Delete removes records. One that is already gone is a success.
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

// A Request is about one record.
type Request struct {
	// Item is whose record it is.
	Item Identity
	// Key holds the fields of Traits.Key. It is nil where the destination is to assign it.
	Key Object
	// Match, in a Read with no Key, asks for the one record with these values.
	// Several such records are a collision. In a Write with no Key, it tells the record from others.
	Match Object
	// Token, in a Write that may create, is random and the same for every try of that create.
	// Sent is when the first could have left.
	Token string
	Sent  time.Time
	// Tracked says that this record was written before. Under `owned` nothing else tells an update from a create.
	Tracked bool
	// Expected says that tracking knows of nothing that could have removed the record.
	Expected bool
	// Record holds the fields to write.
	Record Object
	// Unset lists fields to remove, or to set to their default, because the record lacked them before jetferry wrote them.
	Unset []string
	// Shrunk lists the fields whose stored value has nested members that jetferry wrote and Record lacks. They are to go.
	Shrunk []string
	// Current is what Read just gave. It is nil if there was no record or nothing was read.
	Current Object
	// Restore says that Record holds values that an earlier Read gave.
	Restore bool
	// Force says that the user overrides conflicts.
	Force bool
	// Final says that what this request replaces or deletes will never be asked for again.
	Final bool
	// Failing says that the item failed before, so that failing again is no sign of an outage.
	Failing bool
	// Receipt, in a Recheck, is the record's latest Result.Receipt, if tracking has one.
	Receipt string
}

// A Result is the outcome of one request. Its zero value means that the request was not attempted.
type Result struct {
	// Done says that the request succeeded.
	Done   bool
	Record Object
	// Raw is the reply from which Traits.View made Record, if there is a view.
	Raw any
	// Differing lists the fields of a write that a Literal destination did not store as they were sent.
	Differing []string
	// Absence is set where "not found" may have come from a gateway in place of the destination,
	// to a request of any kind. It is the same text for all answers that look alike, whatever their key.
	Absence string
	// Key is the key that a Creator learnt for a record that it made. It is given even if the
	// request is not Done, as when the record was made and a later request failed.
	Key Object
	// Receipt tells the bytes that were fetched from later versions of them. It holds no credentials.
	Receipt string
	// Failure fails this item alone.
	Failure *Failure
	// Unsure says that some attempt got no clear answer, and may have been applied.
	Unsure bool
	// Interrupted says that an attempt was cut off early, and can land until Traits.WriteTimeout has passed.
	Interrupted bool
}

// Unfinished reports whether the item is left for later, as when the run is stopping.
func (r Result) Unfinished() bool { return !r.Done && r.Failure == nil }

// A Checker can tell before any write whether records like these will fit.
type Checker interface {
	// Check reports every finding at once, each with its remedy. It changes nothing.
	Check(ctx context.Context, sample []Object) error
}

// A Validator can tell without writing that it would refuse some records.
type Validator interface {
	// Validate gives a failure or nil for each write. It passes over values for which unknown is true.
	Validate(ctx context.Context, requests []Request, unknown func(any) bool) ([]*Failure, error)
}

// A Rechecker stores bytes that can change while the record that names them does not.
type Rechecker interface {
	// Recheck looks at the bytes that each Record names, and changes nothing. It gives a nil Record where they
	// are those of the request's Receipt, and else what Read would give once they were written.
	Recheck(ctx context.Context, requests []Request) ([]Result, error)
}

// A Quiescer can wait out the transactions of a process that died or froze.
type Quiescer interface {
	// Quiesce returns once every transaction begun before the call has ended.
	Quiesce(ctx context.Context) error
}

// A Cleaner keeps data of its own at the destination for the sake of undo.
type Cleaner interface {
	// Clean removes that data. It is called once the migration tracks nothing any more.
	Clean(ctx context.Context) error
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
