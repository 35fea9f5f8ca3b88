package tracking

import (
	"fmt"
	"slices"
)

// RecordState is where a record is in its life.
type RecordState uint8

// The states of a record. Those that end in -ing are stored before a request leaves, and
// mean that it may or may not have landed. Their numbers are stored, so new ones go at the end.
const (
	// Untracked is the state before the first write and after the last undo. It is never stored.
	Untracked RecordState = iota
	Written
	Creating
	Updating
	// Deleting and Restoring undo all that jetferry did to the record.
	Deleting
	Restoring
	// Reverting and Recreating take back one change, and the record stays tracked.
	Reverting
	Recreating
	// Removing and Returning give up the record of an orphan, or the old key of an item that moved.
	// Removed and Returned are kept only to undo the run that did so.
	Removing
	Returning
	Removed
	Returned
)

// An Event is a request that is about to leave, or the destination showing that one landed.
// A request that is refused is no event: the record keeps the state that it had before.
type Event string

// The events. Each pair is one action, on a record that is absent or jetferry's own, and on any other.
const (
	Create Event = "create"
	Update Event = "update"

	Delete  Event = "delete"
	Restore Event = "restore"

	Recreate Event = "recreate"
	Revert   Event = "revert"

	Remove Event = "remove"
	Return Event = "return"

	Shown Event = "shown"
)

// stateTraits are what the rest of the engine asks of a state.
type stateTraits struct {
	name string
	// held says that the item holds the record's key.
	held bool
	// inDoubt says that a request may or may not have landed, and undoing that it was a rollback's.
	inDoubt, undoing bool
	// mayBeAbsent says that the record's absence would be jetferry's own doing.
	mayBeAbsent bool
}

var traits = [...]stateTraits{
	Creating:   {name: "creating", held: true, inDoubt: true, mayBeAbsent: true},
	Updating:   {name: "updating", held: true, inDoubt: true},
	Written:    {name: "written", held: true},
	Deleting:   {name: "deleting", held: true, inDoubt: true, undoing: true, mayBeAbsent: true},
	Restoring:  {name: "restoring", held: true, inDoubt: true, undoing: true},
	Reverting:  {name: "reverting", held: true, inDoubt: true, undoing: true},
	Recreating: {name: "recreating", held: true, inDoubt: true, undoing: true, mayBeAbsent: true},
	Removing:   {name: "removing", held: true, inDoubt: true, mayBeAbsent: true},
	Returning:  {name: "returning", held: true, inDoubt: true},
	Removed:    {name: "removed", mayBeAbsent: true},
	Returned:   {name: "returned"},
}

// A transition leads from each of some states to one.
type transition struct {
	from  []RecordState
	event Event
	to    RecordState
}

var (
	// Any request may follow one in doubt, since the record is read in between.
	held     = []RecordState{Creating, Updating, Written, Deleting, Restoring, Reverting, Recreating, Removing, Returning}
	writable = append([]RecordState{Untracked}, held...)
	stored   = append([]RecordState{Removed, Returned}, held...)
)

var transitions = []transition{
	{writable, Create, Creating},
	{writable, Update, Updating},
	{stored, Delete, Deleting},
	{stored, Restore, Restoring},
	{stored, Recreate, Recreating},
	{stored, Revert, Reverting},
	{held, Remove, Removing},
	{held, Return, Returning},
	{[]RecordState{Creating, Updating, Recreating, Reverting}, Shown, Written},
	{[]RecordState{Deleting, Restoring}, Shown, Untracked},
	{[]RecordState{Removing}, Shown, Removed},
	{[]RecordState{Returning}, Shown, Returned},
}

// After gives the state to which an event leads. It panics where the table has none, since
// that is a fault in the engine, and going on could lose saved values.
func (s RecordState) After(event Event) RecordState {
	for _, t := range transitions {
		if t.event == event && slices.Contains(t.from, s) {
			return t.to
		}
	}
	panic(fmt.Sprintf("a record in the state %q cannot take the event %q", s, event))
}

// Held reports whether the item holds the record's key.
func (s RecordState) Held() bool { return traits[s].held }

// InDoubt reports whether a request may or may not have landed.
func (s RecordState) InDoubt() bool { return traits[s].inDoubt }

// Undoing reports whether the request in doubt is a rollback's.
func (s RecordState) Undoing() bool { return traits[s].undoing }

// MayBeAbsent reports whether the record's absence would be jetferry's own doing.
func (s RecordState) MayBeAbsent() bool { return traits[s].mayBeAbsent }

func (s RecordState) String() string { return traits[s].name }

// MarshalText implements encoding.TextMarshaler.
func (s RecordState) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *RecordState) UnmarshalText(text []byte) error {
	i := slices.IndexFunc(traits[:], func(t stateTraits) bool { return t.name == string(text) })
	if i < 0 {
		return fmt.Errorf("a record has the unknown state %q", text)
	}
	*s = RecordState(i)
	return nil
}
