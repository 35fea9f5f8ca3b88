package httpdest

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

const (
	// The echo of a field replaces a read-back once this many writes of the field have agreed with theirs.
	provenAfter = 100
	// After that, one write in sampleEvery is still read back.
	sampleEvery = 50
	// maxRemembered limits memory for an API whose field names, or values, never repeat.
	maxRemembered = 10_000
)

// echoStats counts how often the record that a create's reply echoes agreed with a read-back.
type echoStats struct {
	// trusted counts the writes whose echo would suffice, to pick those that are read back anyway.
	trusted atomic.Int64
	mu      sync.Mutex
	// agreed counts all agreements, and byField those of the writes that set each field.
	agreed  int
	byField map[string]int
	// disagreed ends the use of echoes for good.
	disagreed bool
}

// proven reports whether echoes have agreed often enough for all these fields.
func (e *echoStats) proven(fields []string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return !e.disagreed && e.agreed >= provenAfter && !slices.ContainsFunc(fields, func(name string) bool { return e.byField[name] < provenAfter })
}

// observe records whether the echo of a write that changed these fields agreed with its read-back.
func (e *echoStats) observe(fields []string, agreed bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !agreed {
		e.disagreed = true
		return
	}
	if e.byField == nil {
		e.byField = map[string]int{}
	}
	e.agreed++
	for _, name := range fields {
		if len(e.byField) < maxRemembered || e.byField[name] > 0 {
			e.byField[name]++
		}
	}
}

// keepEcho keeps the record in the reply to a write. That of a 202 is dropped, since it is not stored yet.
func (j *job) keepEcho(r reply, record item.Object) {
	j.echo = record
	if r.status == http.StatusAccepted {
		j.echo = nil
	}
}

// changed lists the fields to which a write gives another value.
func (j *job) changed() (fields []string) {
	for name, value := range j.Record {
		if !item.Equal(value, j.Current[name]) {
			fields = append(fields, name)
		}
	}
	return fields
}

// sent returns the fields that a write carried.
func (d *destination) sent(j *job) item.Object {
	if d.replaces() {
		return j.Merged()
	}
	return j.Record
}

// echoed reports whether the reply to a write has every field that was sent and can be read.
func (d *destination) echoed(j *job) bool {
	for name := range d.sent(j) {
		_, has := j.echo[name]
		if !has && !slices.Contains(d.traits.Unread, name) {
			return false
		}
	}
	return j.echo != nil
}

// echoSuffices reports whether the reply to a write can replace a read-back.
// Only that of a create can, since an API may echo an update that it has ignored.
func (d *destination) echoSuffices(j *job) bool {
	return j.Current == nil && !j.Restore && d.echoed(j) && d.echoes.proven(j.changed())
}

// compareEcho records whether the reply to a create agrees with the record that was read back.
func (d *destination) compareEcho(j *job, stored item.Object) {
	if j.Current != nil || !d.echoed(j) {
		return
	}
	agreed := true
	for name := range d.sent(j) {
		_, inReply := j.echo[name]
		_, isStored := stored[name]
		agreed = agreed && inReply == isStored && item.Equal(j.echo[name], stored[name])
	}
	// The other fields may hold timestamps, so compare only whether they are empty.
	for name := range overlay(j.echo, stored) {
		agreed = agreed && tracking.Empty(j.echo[name]) == tracking.Empty(stored[name])
	}
	d.echoes.observe(j.changed(), agreed)
}
