package kv

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

// A Scan is a reading of the source that reached its end, with every item settled.
type Scan struct {
	// Mark is the high-water mark of an incremental migration.
	Mark jsontext.Value `json:"mark,omitzero"`
	// Basis is a hash of all that could change the record of an item below the mark.
	Basis item.Hash `json:"basis,omitzero"`
	// Arrivals is set if some ref took its default. It changes when the item that was missing may have arrived.
	Arrivals item.Hash `json:"arrivals,omitzero"`
	// Joined is the digest of the joined sources that an incremental migration reads whole.
	Joined item.Hash `json:"joined,omitzero"`
	Gaps   *Gaps     `json:"gaps,omitzero"`
}

// Gaps says which numbers are missing below a mark that is a counter, since their rows may still be committed.
type Gaps struct {
	// Whole is the number up to which no missing one is waited for.
	Whole int64 `json:"whole"`
	// Below is what the mark was at the time when the missing numbers were Noticed.
	Below   int64     `json:"below,omitzero"`
	Noticed time.Time `json:"noticed,omitzero"`
}

// A Share says how many items had a field.
type Share string

// The shares that a later scan may expect.
const (
	InAll  Share = "all"
	InSome Share = "some"
)

// A Progress is how far an unfinished scan has come.
type Progress struct {
	// Scan holds the highest mark of the settled pages.
	Scan Scan `json:"scan"`
	// Run and Began are of the run that read the first page.
	Run    int            `json:"run"`
	Began  time.Time      `json:"began"`
	Since  jsontext.Value `json:"since,omitzero"`
	Update bool           `json:"update,omitzero"`
	Force  bool           `json:"force,omitzero"`
	// Resume is the source's token for the first page that is not settled, and Position the number of items before it.
	Resume   string `json:"resume,omitzero"`
	Position int    `json:"position,omitzero"`
}
