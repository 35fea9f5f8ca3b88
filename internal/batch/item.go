package batch

import (
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Outcome is what became of an item.
type Outcome string

// The outcomes. Linked counts as unchanged. Cleared is that of an entry that only tidies tracking or prepares for another, and is not counted.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Linked    Outcome = "linked"
	Deleted   Outcome = "deleted"
	Restored  Outcome = "restored"
	Pruned    Outcome = "pruned"
	Failed    Outcome = "failed"
	Cleared   Outcome = "cleared"
)

// An Item is an entry being worked on.
type Item struct {
	Entry events.Entry
	// Tracking is always what a crash at this moment should leave.
	Tracking *tracking.Item
	// Failure is the first failure in this attempt.
	Failure *item.Failure
	// Outcome stays empty for an item that is left for later.
	Outcome Outcome
	// Restored says that earlier values were put back, rather than a record deleted.
	Restored bool
	// Changed says that some output was not as last sent.
	Changed bool
	// Refers and Uses are what the new output refers to. Tracking also has what the old records do.
	Refers []item.Identity
	Uses   []string

	// referred is what tracking referred to at the start.
	referred tracking.References
	// overwrote says that a record of someone else was written over, and returned that one was given back.
	overwrote, returned bool
	// altered lists the fields that were stored as something else than was sent.
	altered []kv.Alteration
	// existing is the record that the destination named in refusing a create.
	existing *tracking.Existing
	// index is the entry's place in the batch.
	index int
	// postponed says that a request was left unfinished, so that the item waits for the next delivery.
	postponed bool
	// dirty says that Tracking is to be stored.
	dirty bool
	// earlierError is the error that tracking had at the start.
	earlierError *tracking.Error
	// countedAs is the state under which the claim counts the item.
	countedAs tracking.State
}

// Active reports whether the item's next step should be taken.
func (it *Item) Active() bool { return it.Failure == nil && !it.postponed && it.Outcome == "" }

// Blocked reports whether the item has failed because of another record.
func (it *Item) Blocked() bool { return it.Failure != nil && it.Failure.Blocked }

// Finish gives the item its outcome, and its tracking a state. An empty state removes the tracking.
func (it *Item) Finish(outcome Outcome, state tracking.State) {
	it.Outcome, it.dirty = outcome, true
	it.Tracking.State, it.Tracking.Error = state, nil
}

// formerReferences gives what the item referred to, or nil if its new output refers to the same.
func (it *Item) formerReferences() *tracking.References {
	if slices.Equal(it.referred.Refers, it.Refers) && slices.Equal(it.referred.Uses, it.Uses) {
		return nil
	}
	return new(it.referred)
}

func (it *Item) name() string {
	if it.Entry.Row > 0 {
		return "row " + strconv.Itoa(it.Entry.Row)
	}
	return it.Entry.Identity.String()
}

// Action is what a step does to a record.
type Action int

// The actions.
const (
	// Write stores an item's output.
	Write Action = iota
	// Undo deletes a record that jetferry made, or restores one that was there before.
	Undo
	// Release is Undo for an orphan, or the old key of an item that moved. It can be reverted.
	Release
	// Revert puts back the values from before the record's last run.
	Revert
	// Unlink sets a record's late references to null, so that what they refer to can be deleted.
	Unlink
	// GiveWay writes Step.Record over unique values of an orphan that cannot be deleted yet, so that other items can take them.
	GiveWay
	// Retract follows a Write, and undoes the fields that the output no longer has.
	Retract
)

// A Step is one action on one record.
type Step struct {
	Item   *Item
	Action Action
	// Prior is the tracked record. Only a Write may have none.
	Prior *tracking.Record

	// The rest is for Write. Key is nil where the destination assigns it.
	Record, Key, Match item.Object
	Sent               item.Hash
	// Members has the hashes of the fields of Record.
	Members  item.Members
	Unlinked *tracking.Image
	// Receipt is that of the bytes which Record names, and Upload says that Prior lacks them.
	// A Release has Upload if it makes way for them.
	Receipt string
	Upload  bool
}
