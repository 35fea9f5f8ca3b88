package batch

import (
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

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
	Unlinked           *tracking.Image
}
