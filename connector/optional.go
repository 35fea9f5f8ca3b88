package connector

import "context"

// The interfaces in this file are optional. The engine uses those that a Destination, or its Tx, has.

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
	// Under Traits.Uploads it comes before every write, and gives only their Receipt, and Stale.
	Recheck(ctx context.Context, requests []Request) ([]Result, error)
}

// An Awaiter is a Direct destination whose Write and Delete may give a Result.Task. The engine stores
// that before it waits, so a crash in the meantime leaves the next run to wait for the same task.
type Awaiter interface {
	// Await waits for the Task of each request. After a crash, a request has only that and its Key, or
	// for a create its Record and Match. A Result is Done once its task has succeeded: it then has the Key of a
	// record that was assigned one, and needs no Record. A Failure says that the task has failed and
	// changed nothing, unless the Result is Unsure or the task had several records.
	// It keeps its Task if that may still be running.
	Await(ctx context.Context, requests []Request) ([]Result, error)
}

// A Quiescer can wait out the transactions of a process that died or froze.
type Quiescer interface {
	// Quiesce returns once every transaction begun before the call has ended.
	Quiesce(ctx context.Context) error
}

// An Expirer remembers what it has read. A service outlives its runs, and others may write between them.
type Expirer interface {
	// Expire forgets all that. It comes before the first batch of each run, and does no I/O.
	Expire()
}

// A Cleaner keeps data of its own at the destination for the sake of undo.
type Cleaner interface {
	// Clean removes that data. It is called once the migration tracks nothing any more.
	Clean(ctx context.Context) error
}

// A DeleteValidator can tell without deleting that other records would keep it from deleting some.
type DeleteValidator interface {
	// ValidateDeletes gives each request a Result that is Done if nothing stands in its way.
	ValidateDeletes(ctx context.Context, requests []Request, deleted Deleted) ([]Result, error)
}

// Deleted reports whether a record that is listed at a URL counts as deleted already.
type Deleted func(url string, record Object) bool

// A Counter is a destination whose key may be one number that it counts up for other programs too.
// Storing a record under a given number raises the counter, so their next records can take the
// numbers that later items are mapped to.
type Counter interface {
	// Vacant gives ranges of numbers, each as its first and last, that no record has and that the counter
	// may come to. It gives none if the key is not counted. It changes nothing.
	Vacant(ctx context.Context) ([][2]int64, error)
}

// A KeyFormer is a destination whose Canonical depends on more than its settings, as on the collation of a column.
// The engine keeps the canonical forms of tracked keys for as long as the form stays the same.
type KeyFormer interface {
	// KeyForm describes all else that Canonical depends on.
	KeyForm(ctx context.Context) (string, error)
}

// A KeyKeeper is a Creator that may be given keys, and cannot know by itself whether its API keeps them.
type KeyKeeper interface {
	// NoteKeptKey says that an earlier run made a record under the key that it came with.
	NoteKeptKey()
}

// A Lister can name all its records, so that `jetferry compare` finds those that no item has.
type Lister interface {
	// List gives the key of every record once, in the form that Canonical takes, and returns each's first error as it is.
	// It changes nothing. A nil result promises that no record was left out, so an outage must be an error.
	// each may keep the key, and may call the destination's other methods. It must not be called concurrently.
	//
	// Where these settings allow no listing, the error wraps [errors.ErrUnsupported]. Where the table or the
	// like is not there, it may wrap [io/fs.ErrNotExist]. After a *Transient error the engine lists again.
	List(ctx context.Context, each func(key Object) error) error
}

// A Comparer compares records with those that it holds, by its own types, for `jetferry compare`.
// Of any other destination the engine reads the records, and compares their fields as JSON values.
type Comparer interface {
	// Compare is a Read that takes no locks. Differing lists the fields of each request's Record that are stored
	// with another value. The result's Record may leave out nulls, and the fields that are as given but for those of the key.
	Compare(ctx context.Context, requests []Request) ([]Result, error)
}

// A Tidier is a destination whose Close removes what killed processes have left.
type Tidier interface {
	// KeepLeftovers stops that, for a command that changes nothing. It comes before any other call.
	KeepLeftovers()
}

// A Nested destination may reach the same records as one with another Address, as two paths in one folder do.
type Nested interface {
	// Base, followed by the text from Canonical, names a record among all destinations. It does no I/O.
	Base() string
}

// An Inserter is a Tx that can create records with no Read before.
type Inserter interface {
	// CanInsert reports whether Insert is worth trying.
	CanInsert() bool
	// Insert is Write for records that have a Key and are likely to be new, but may spell a stored number in another way than Read.
	// If a record exists already or would fail, it changes nothing and gives no results. The engine then calls Read and Write.
	Insert(ctx context.Context, requests []Request) ([]Result, error)
}

// A Remover is a Tx that can delete records with no Read before.
type Remover interface {
	// CanRemove reports whether Remove is worth trying.
	CanRemove() bool
	// Remove deletes all the records, provided that approve accepts what a Read would have given for them.
	// Otherwise, or if one is missing or would fail, it changes nothing and reports false. The engine then calls Read and Delete.
	Remove(ctx context.Context, requests []Request, approve func(found []Result) bool) (bool, error)
}
