package kv

import (
	"time"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/lease"
)

// A Claim is the state of one batch. Later runs store theirs in its place.
type Claim struct {
	V     format.Version `json:"v"`
	Run   int            `json:"run"`
	Batch int            `json:"batch"`
	Size  int            `json:"size"`
	// Holder is the replica that may be writing. A claim that has one has an intent.
	Holder *lease.Holder `json:"holder,omitzero"`
	// Complete says that every entry has an outcome. Until then, Finished lists those that have.
	Complete bool   `json:"complete,omitzero"`
	Finished []int  `json:"finished,omitempty"`
	Counts   Counts `json:"counts"`
	// WriteTimeoutMS is how long a request may still land after the holder is gone.
	WriteTimeoutMS int64 `json:"linger_ms,omitzero"`

	// StoredAt is when the server stored a claim that was read.
	StoredAt time.Time `json:"-"`

	revision Revision
	// held says that the claim has a holder in the store, whatever Holder has been set to since.
	held bool
	// intent is the stored intent, which may point to a large object.
	intent []byte
}

// Revision implements Stored.
func (c *Claim) Revision() Revision { return c.revision }

// WriteTimeout is WriteTimeoutMS as a duration.
func (c *Claim) WriteTimeout() time.Duration {
	return time.Duration(c.WriteTimeoutMS) * time.Millisecond
}

// InPlaceOf prepares a new claim to be stored over one that was read under the same batch number.
func (c *Claim) InPlaceOf(old *Claim) { c.revision = old.revision }
