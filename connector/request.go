package connector

import (
	"maps"
	"time"
)

// A Request is about one record.
type Request struct {
	// Item is the identity of the item that the record belongs to.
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
	// Replaces, in a create and its Trace, is the key of a record with the same Match that is deleted once the new one
	// is there. If the create is refused because of that record, its Failure should be Blocked.
	Replaces Object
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
	// Withheld lists the fields that an update leaves out of Record, and that must keep their values.
	Withheld []string
	// Current is what Read just gave. It is nil if there was no record or nothing was read.
	Current Object
	// Restore says that Record holds values that an earlier Read gave.
	Restore bool
	// Force says that the user overrides conflicts.
	Force bool
	// Final says that no undo will need what this request replaces or deletes, so it need not be saved.
	Final bool
	// FailedBefore says that the item failed before, so that failing again is no sign of an outage.
	FailedBefore bool
	// Receipt is the record's latest Result.Receipt, if tracking has one. It is set in a Recheck, a Write and a Delete.
	Receipt string
	// Upload, where Traits.Uploads is set, asks an update to send the bytes too. A create always sends them.
	Upload bool
	// Task, in an Await, is the Result.Task of the request.
	Task string
}

// A Result is the outcome of one request. Its zero value means that the request was not attempted.
type Result struct {
	// Done says that the request succeeded.
	Done   bool
	Record Object
	// AsSent may take the place of Record in the result of an Insert. It says that a Read would give the
	// values that were sent, except for those in Converted, and no others but nulls.
	AsSent    bool
	Converted []Field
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
	// Receipt is what tracking keeps of a write that no read shows, such as which bytes it fetched. It holds no credentials.
	Receipt string
	// Stale, in the Recheck of a destination that uploads, says that the bytes are not known to be those of the request's Receipt.
	Stale bool
	// Task says that an Awaiter has accepted the request, and finishes it later. The result is then neither Done
	// nor failed. It is stored in NATS, so it holds no credentials. The records of one request have the same.
	Task string
	// Existing, beside the Failure of a create that made nothing, is the key of the record that is there already.
	Existing Object
	// Failure fails this item alone.
	Failure *Failure
	// Unsure says that some attempt got no clear answer, and may have been applied.
	Unsure bool
	// Interrupted says that an attempt was cut off early, and can land until Traits.WriteTimeout has passed.
	Interrupted bool
}

// A Field is one member of a record.
type Field struct {
	Name  string
	Value any
}

// Unfinished reports whether the item is left for later, as when the run is stopping.
func (r Result) Unfinished() bool { return !r.Done && r.Failure == nil }

// Merged is the whole record as the request leaves it, for destinations that replace records.
func (r Request) Merged() Object {
	if r.Current == nil {
		return r.Record
	}
	merged := maps.Clone(r.Current)
	maps.Copy(merged, r.Record)
	for _, name := range r.Unset {
		delete(merged, name)
	}
	return merged
}
