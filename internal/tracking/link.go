package tracking

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

// NewLink gives the tracking of a record that an item refers to and has not written.
func NewLink(destination string, key item.Object, run int) (*Record, error) {
	encoded, err := item.Encode(key)
	return &Record{Destination: destination, Key: encoded, Linked: true, Before: &Image{}, Runs: []int{run}, State: Written}, err
}

// Made reports whether the item holds a record that jetferry made, and that its undo therefore deletes.
func (r *Record) Made() bool { return r.State.Held() && r.Before == nil }

// Exists reports whether the item holds a record that jetferry has seen, and has not set out to delete.
func (r *Record) Exists() bool { return r.State.Held() && !r.State.MayBeAbsent() }

// HandOver makes the item that links to a record its maker, and leaves the maker a link. Each keeps
// its own key, match values and runs, so an undo is about the same items as before.
func HandOver(made, link *Record) {
	newLink, newMade := *link, *made
	newLink.Key, newLink.Matches, newLink.Sent, newLink.Runs = made.Key, made.Matches, made.Sent, made.Runs[:1]
	newLink.Remembered = made.Remembered
	if made.AllOfRun(made.LastRun()) {
		// Its create may have taken several runs, and the undo of the last takes it back.
		newLink.Runs, newLink.Since = made.Runs, made.Since
	}
	newMade.Key, newMade.Matches, newMade.Runs, newMade.Remembered = link.Key, link.Matches, link.Runs, link.Remembered
	newMade.Previous, newMade.Referred, newMade.Unlinked, newMade.Since, newMade.Remade = nil, nil, nil, 0, made.KeyedIn()
	if !made.State.InDoubt() {
		newMade.Sent = link.Sent
	} else if made.State == Creating && made.Task == "" && link.KeyedIn() >= made.LastRun() {
		// The link has seen the record since, so only its values are in doubt.
		newMade.State = made.State.After(Update)
	}
	*made, *link = newLink, newMade
}

// Disown leaves an item only a link to a record that it made and that is gone, or nothing if it never saw that record.
func (t *Item) Disown(made *Record) {
	var link *Record
	if made.Exists() {
		link = &Record{
			Destination: made.Destination, Key: made.Key, Matches: made.Matches, Sent: made.Sent, Remembered: made.Remembered,
			Linked: true, Before: &Image{}, Runs: made.Runs[:1], State: Written,
		}
	}
	t.Replace(made, link)
}

// An Existing is a record that a destination has named as the reason for refusing a create.
type Existing struct {
	Destination string         `json:"destination"`
	Key         jsontext.Value `json:"key"`
	Run         int            `json:"run"`
}

// Adopt links an item to a record that was there before it. Its next write treats that as found.
func (t *Item) Adopt(destination string, key item.Object, run int) error {
	link, err := NewLink(destination, key, run)
	for _, r := range t.Held() {
		if err == nil && r.Linked && r.Destination == destination && bytes.Equal(r.Key, link.Key) {
			// It has been named again, for another output.
			r.Sent = item.Hash{}
			return nil
		}
	}
	// An output that has no key goes with the first record.
	t.Records = slices.Insert(slices.Clone(t.Records), 0, link)
	return err
}
