package kv

import (
	"cmp"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Counts are of items.
type Counts struct {
	// Read is every item that the run took on, whatever became of it.
	Read      int `json:"read,omitzero"`
	Created   int `json:"created,omitzero"`
	Updated   int `json:"updated,omitzero"`
	Unchanged int `json:"unchanged,omitzero"`
	Skipped   int `json:"skipped,omitzero"`
	Deleted   int `json:"deleted,omitzero"`
	Restored  int `json:"restored,omitzero"`
	Failed    int `json:"failed,omitzero"`

	Orphaned int `json:"orphaned,omitzero"`
	Pruned   int `json:"pruned,omitzero"`
	// Repeats counts the items that were passed over, since the very same had come before. They are not in Read.
	Repeats int `json:"repeats,omitzero"`
	// Overwritten counts the Updated whose record was there before jetferry, and Returned the
	// Pruned whose record was, and so is restored and not deleted.
	Overwritten int `json:"overwritten,omitzero"`
	Returned    int `json:"returned,omitzero"`
	// Linked counts the Unchanged that have come to link to a record which was there.
	Linked  int         `json:"linked,omitzero"`
	Altered Alterations `json:"altered,omitempty"`
	// Blocked counts the failures that other records caused. Deferred counts the times that
	// a batch left such a failure for the leader to try again, and to count.
	Blocked  int     `json:"blocked,omitzero"`
	Deferred int     `json:"deferred,omitzero"`
	Causes   []Cause `json:"causes,omitempty"`
	// States is what the owner found in tracking, or by how much a claim has changed that.
	States Tally `json:"states,omitzero"`
}

// A Tally counts tracked items by state.
type Tally struct {
	Migrated int `json:"migrated,omitzero"`
	Failed   int `json:"failed,omitzero"`
	Pending  int `json:"pending,omitzero"`
}

// Total counts all the items.
func (t Tally) Total() int { return t.Migrated + t.Unfinished() }

// Unfinished counts those that are failed or pending.
func (t Tally) Unfinished() int { return t.Failed + t.Pending }

// Move counts one item's change of state.
func (t *Tally) Move(from, to tracking.State) {
	t.Add(from, -1)
	t.Add(to, 1)
}

// Add counts n more items in a state.
func (t *Tally) Add(state tracking.State, n int) {
	switch state {
	case tracking.Migrated:
		t.Migrated += n
	case tracking.Failed:
		t.Failed += n
	case tracking.Pending:
		t.Pending += n
	case tracking.Pruned:
	}
}

// A Cause is a group of similar failures, with one as its example.
type Cause struct {
	item.Failure
	Item  string `json:"item"`
	Count int    `json:"count"`

	// shared is Failure.Cause once that is needed, since it is slow.
	shared item.Cause
}

const maxCausesPerCategory = 8

func (c *Cause) sharedCause() item.Cause {
	if c.shared == (item.Cause{}) {
		c.shared = c.Cause()
	}
	return c.shared
}

// Processed is the number of items that have an outcome.
func (c Counts) Processed() int {
	return c.Created + c.Updated + c.Unchanged + c.Skipped + c.Deleted + c.Restored + c.Failed
}

// Pending is the number of items that have none yet.
func (c Counts) Pending() int { return max(c.Read-c.Processed(), 0) }

// Finished leaves out the items that are failed or pending, and the tally.
func (c Counts) Finished() Counts {
	c.Read -= c.Failed + c.Pending()
	c.Failed, c.Blocked, c.Causes, c.States = 0, 0, nil, Tally{}
	return c
}

// A Count is a number of items, under the name that users see.
type Count struct {
	Name string
	N    int
}

// Named lists the counts that a kind of run has, in the order in which all outputs give them.
func (c Counts) Named(kind Kind) []Count {
	switch kind {
	case Forget:
		return []Count{{"forgotten", c.Deleted}}
	case Import:
		return []Count{{"imported", c.Created}}
	case Resolve:
		return []Count{{"resolved", c.Updated}}
	case Rollback:
		return []Count{{"deleted", c.Deleted}, {"restored", c.Restored}, {"failed", c.Failed}, {"pending", c.Pending()}}
	default:
		return []Count{
			{"read", c.Read}, {"created", c.Created}, {"updated", c.Updated}, {"unchanged", c.Unchanged}, {"skipped", c.Skipped},
			{"failed", c.Failed}, {"pending", c.Pending()}, {"orphaned", c.Orphaned}, {"pruned", c.Pruned}, {"repeats", c.Repeats},
		}
	}
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Read += other.Read
	c.Created += other.Created
	c.Updated += other.Updated
	c.Unchanged += other.Unchanged
	c.Skipped += other.Skipped
	c.Deleted += other.Deleted
	c.Restored += other.Restored
	c.Failed += other.Failed
	c.Orphaned += other.Orphaned
	c.Pruned += other.Pruned
	c.Repeats += other.Repeats
	c.Overwritten += other.Overwritten
	c.Returned += other.Returned
	c.Linked += other.Linked
	c.Altered = c.Altered.With(other.Altered...)
	c.Blocked += other.Blocked
	c.Deferred += other.Deferred
	c.States = Tally{c.States.Migrated + other.States.Migrated, c.States.Failed + other.States.Failed, c.States.Pending + other.States.Pending}
	c.Causes = slices.Clone(c.Causes)
	for _, cause := range other.Causes {
		c.addCause(cause)
	}
}

// Fail counts one failure.
func (c *Counts) Fail(name string, failure *item.Failure) {
	c.Failed++
	if failure.Blocked {
		c.Blocked++
	}
	c.addCause(Cause{Failure: *failure, Item: name, Count: 1})
}

// addCause counts a cause in with a similar one. Past maxCausesPerCategory, the rest of a category share one group.
func (c *Counts) addCause(cause Cause) {
	last, groups := 0, 0
	for i, known := range c.Causes {
		if known.Category != cause.Category || known.Prune != cause.Prune {
			continue
		}
		if c.Causes[i].sharedCause() == cause.sharedCause() {
			c.Causes[i].Count += cause.Count
			return
		}
		last, groups = i, groups+1
	}
	switch {
	case groups < maxCausesPerCategory:
		c.Causes = append(c.Causes, cause)
	case groups == maxCausesPerCategory:
		c.Causes = append(c.Causes, Cause{Failure: item.Failure{Category: cause.Category, Message: "other causes", Prune: cause.Prune}, Count: cause.Count})
	default:
		c.Causes[last].Count += cause.Count
	}
}

// maxAlterations bounds the fields that a summary names.
const maxAlterations = 50

// An Alteration counts the records in which a field was stored as something else than was sent, with one as its example.
type Alteration struct {
	Destination string `json:"destination"`
	Field       string `json:"field"`
	Count       int    `json:"count"`
	Item        string `json:"item"`
	Sent        string `json:"sent,omitzero"`
	Stored      string `json:"stored"`
}

// Alterations has one entry for each field, in order.
type Alterations []Alteration

// With gives a copy with more counted in.
func (list Alterations) With(more ...Alteration) Alterations {
	if len(more) > 0 {
		list = slices.Clone(list)
	}
	for _, a := range more {
		i, found := slices.BinarySearchFunc(list, a, func(a, b Alteration) int {
			return cmp.Or(cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.Field, b.Field))
		})
		if found {
			list[i].Count += a.Count
		} else if len(list) < maxAlterations {
			list = slices.Insert(list, i, a)
		}
	}
	return list
}
