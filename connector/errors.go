package connector

import (
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// A Failure is an error that fails one item and leaves the run going. [Fail] makes one.
type Failure = item.Failure

// A Category is the kind of a Failure. Users list and replay failures by it.
type Category = item.Category

// The categories that connectors give.
const (
	// Invalid is a row of a source that cannot be used.
	Invalid = item.Invalid
	// Rejected is a record that the destination refuses.
	Rejected = item.Rejected
	// Conflict is a record that someone else has changed.
	Conflict = item.Conflict
	// Collision is a key or a match that reaches several records.
	Collision = item.Collision
	// Ambiguous is a create whose outcome cannot be found out.
	Ambiguous = item.Ambiguous
	// Unavailable is a request that got no answer after all its retries.
	Unavailable = item.Unavailable
)

// Fail makes a Failure. Its message is cut short, and the definition's secrets are taken out.
func Fail(category Category, format string, args ...any) *Failure {
	return item.Fail(category, format, args...)
}

// NotARecord makes the Failure of a read that found something other than a record under its key.
// What is there is left alone, and `jetferry verify` counts the item as changed.
func NotARecord(format string, args ...any) *Failure {
	failure := Fail(Rejected, format, args...)
	failure.NotARecord = true
	return failure
}

// A Transient error is worth another try. Return a pointer to one, with these fields:
//
//	Err         error          // the cause
//	After       time.Duration  // how long the server asked everyone to wait
//	Unsure      bool           // the request may have been applied
//	Interrupted bool           // the server may still be working on it
//	Down        bool           // the server cannot be reached at all, so the run stops after the last try
type Transient = retry.Transient

// Denied marks a refusal that is about one record, unless every record gets it, as with bad credentials.
type Denied struct{ *Failure }

// DefaultRetries is how often a Transient error is tried again, unless the definition says otherwise.
const DefaultRetries = 5
