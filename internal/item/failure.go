package item

import (
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/internal/secret"
)

// Category is the kind of a failure, and a token of its subject.
type Category string

// The failure categories.
const (
	Invalid     Category = "invalid"
	Duplicate   Category = "duplicate"
	Collision   Category = "collision"
	Mapping     Category = "mapping"
	Reference   Category = "reference"
	Rejected    Category = "rejected"
	Unavailable Category = "unavailable"
	Conflict    Category = "conflict"
	Ambiguous   Category = "ambiguous"
	Held        Category = "held"
)

// Categories lists every category.
var Categories = []Category{Invalid, Duplicate, Collision, Mapping, Reference, Rejected, Unavailable, Conflict, Ambiguous, Held}

// A Failure is an error that fails one item and leaves the run going.
type Failure struct {
	Category Category `json:"category"`
	Message  string   `json:"message"`
	// Blocked marks a write or delete that may succeed once other records have changed or gone.
	Blocked bool `json:"blocked,omitzero"`
	// Prune marks an orphan that could not be undone.
	Prune bool `json:"prune,omitzero"`
	// NoReplay marks a failed row, or an item of which the failed stream holds only a part.
	NoReplay bool `json:"no_replay,omitzero"`
	// NotARecord marks a read that found something other than a record under its key.
	NotARecord bool `json:"-"`
}

// Fail builds a Failure whose message is safe to store: short, valid UTF-8 and free of secrets.
func Fail(category Category, format string, args ...any) *Failure {
	return &Failure{Category: category, Message: Shorten(fmt.Sprintf(format, args...), 1000)}
}

func (f *Failure) Error() string { return f.Message }

// Shorten cuts text for a message. It redacts first, so that a cut never leaves half a secret.
func Shorten(text string, size int) string { return clip(secret.Redact(text), size) }

func clip(text string, size int) string {
	if len(text) > size {
		return strings.ToValidUTF8(text[:size], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
