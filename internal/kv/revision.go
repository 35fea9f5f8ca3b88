package kv

import (
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json"
)

// A Revision is a point in the history of a Store. The zero Revision comes before all others.
type Revision struct{ seq uint64 }

// IsZero reports whether r is the zero Revision.
func (r Revision) IsZero() bool { return r.seq == 0 }

// Compare orders revisions from the oldest to the newest.
func (r Revision) Compare(other Revision) int { return cmp.Compare(r.seq, other.seq) }

// Max gives the newer of two revisions.
func (r Revision) Max(other Revision) Revision { return Revision{max(r.seq, other.seq)} }

// FarBefore reports whether r is so much older than other that the server, having read other, has to load r from disk.
func (r Revision) FarBefore(other Revision) bool {
	const cachedRevisions = 16 << 10
	return r.seq+cachedRevisions < other.seq
}

// MarshalJSON implements json.Marshaler.
func (r Revision) MarshalJSON() ([]byte, error) { return strconv.AppendUint(nil, r.seq, 10), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (r *Revision) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &r.seq) }
