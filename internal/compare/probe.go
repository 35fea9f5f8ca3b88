package compare

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
)

// A probe is what a look at the start of a destination's list has shown.
type probe struct {
	once sync.Once
	// first is the first key. empty says that there is surely none.
	first item.Object
	empty bool
	// ownAbsences are the signatures of the destination's own "not found", from tracking.
	ownAbsences []string
}

// errEnough ends a list early.
var errEnough = errors.New("enough keys have been listed")

// isEmpty reports whether a list shows that the destination has no records. If that fails, findExtras reports why.
func (t *target) isEmpty(ctx context.Context) bool {
	t.probe.once.Do(func() {
		err := t.list(ctx, func(key item.Object) error {
			t.probe.first = key
			return errEnough
		})
		t.probe.empty = err == nil || errors.Is(err, fs.ErrNotExist)
	})
	return t.probe.empty
}

func (t *target) canBeListed(ctx context.Context) bool { return t.isEmpty(ctx) || t.probe.first != nil }

// trusts reports whether a "not found" that no witness has confirmed is the destination's own.
func (p *probe) trusts(absence string) bool {
	return p.empty || slices.Contains(p.ownAbsences, coord.AbsenceSignature(absence))
}

// seekWitness looks for a way to tell "not found" from an outage, where no item's record was found.
func (c *command) seekWitness(ctx context.Context, t *target) error {
	if !t.Traits.NeedsWitness || t.HasWitness() || t.isEmpty(ctx) {
		return nil
	}
	if key := t.probe.first; key != nil {
		results, err := t.read(ctx, []connector.Request{{Key: key}})
		if err == nil && results[0].Record != nil {
			t.NoteWitness("", key)
		}
		return err
	}
	return c.Tracking(ctx, t.of.def, func(tracked *coord.Migration) error {
		run, err := tracked.Store.Run(ctx)
		if err == nil && t.SharesWith(run.State, t.Name) {
			t.probe.ownAbsences = run.State.Addresses[t.Name].Absences
		}
		return err
	})
}
