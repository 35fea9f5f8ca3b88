package rollback

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Of migrations that refer to each other, one is undone first. Where the references to it cannot be cleared, its records
// go before their referrers. That is allowed only for referrers which the destination shows to be free to follow.

// A forecast says which items of some migrations will stay. It names them by tracking.Use.
type forecast struct {
	*planner
	// needs gives what each item refers to, and restored has those of which no record is deleted.
	needs    map[string][]string
	restored map[string]bool
	staying  map[string]bool
}

// leavesNext gives the function that reports whether the command goes on to undo a dependent's item, whose references then keep nothing.
func (p *planner) leavesNext(ctx context.Context, dependents []*coord.Migration) (func(*definition.Migration, *tracking.Item) bool, error) {
	later := slices.Concat(p.unlinked, p.together)
	f := &forecast{planner: p, needs: map[string][]string{}, restored: map[string]bool{}, staying: map[string]bool{}}
	leaves := func(def *definition.Migration, t *tracking.Item) bool {
		isDef := func(m *coord.Migration) bool { return m.Def == def }
		failedToUnlink := isLinked(t) && slices.ContainsFunc(p.unlinked, isDef)
		return slices.ContainsFunc(later, isDef) && !failedToUnlink && !f.staying[tracking.Use(def.Name, t.Token())]
	}
	if needed, err := p.isReferredToBy(ctx, later); err != nil || !needed {
		return leaves, err
	}
	undone := slices.Concat(later, []*coord.Migration{p.m})
	for _, m := range dependents {
		if !slices.ContainsFunc(undone, func(other *coord.Migration) bool { return other.Def == m.Def }) {
			if err := f.addRemaining(ctx, m); err != nil {
				return nil, err
			}
		}
	}
	for i, m := range undone {
		if slices.Index(undone, m) == i {
			if err := f.addUndone(ctx, m); err != nil {
				return nil, err
			}
		}
	}
	f.spread()
	return leaves, nil
}

// isReferredToBy reports whether a record of some migrations refers to one of the planner's.
func (p *planner) isReferredToBy(ctx context.Context, migrations []*coord.Migration) (bool, error) {
	isOurs := func(use string) bool { return strings.HasPrefix(use, tracking.Use(p.m.Name, "")) }
	for _, m := range migrations {
		err := m.Store.Glance(ctx, func(change kv.Change) error {
			if t := change.Tracking; slices.ContainsFunc(t.Uses, isOurs) && len(t.Held()) > 0 {
				return errFound
			}
			return nil
		})
		if errors.Is(err, errFound) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}

// note adds an item's references, and gives its name.
func (f *forecast) note(m *coord.Migration, t *tracking.Item) string {
	use, needs := tracking.Use(m.Name, t.Token()), slices.Clone(t.Uses)
	for _, id := range t.Refers {
		needs = append(needs, tracking.Use(m.Name, id.Token()))
	}
	f.needs[use] = needs
	return use
}

func refersToAny(t *tracking.Item) bool { return len(t.Uses)+len(t.Refers) > 0 && len(t.Held()) > 0 }

func (f *forecast) addRemaining(ctx context.Context, m *coord.Migration) error {
	return m.Each(ctx, refersToAny, func(t *tracking.Item) error {
		f.staying[f.note(m, t)] = true
		return nil
	})
}

// addUndone reads the records that refer to others, to find those whose undo will be a conflict.
func (f *forecast) addUndone(ctx context.Context, m *coord.Migration) error {
	chunks, owners := map[*coord.Target][]*tracking.Record{}, map[*tracking.Record]string{}
	force := m == f.m && f.command.Force || m != f.m && f.forces(m)
	readChunks := func() error {
		for t, records := range chunks {
			reads, err := t.ReadTracked(ctx, records)
			if err != nil {
				return err
			}
			for i, read := range reads {
				if read.Record != nil && !records[i].Before.ShownBy(read.Record) && isConflict(t, records[i], read) {
					f.staying[owners[records[i]]] = true
				}
			}
		}
		clear(chunks)
		clear(owners)
		return nil
	}
	err := m.Each(ctx, refersToAny, func(t *tracking.Item) error {
		use := f.note(m, t)
		steps, failure := stepsFor(m, t, f.command.Run)
		if failure != nil || !f.isAbout(t.Identity) {
			f.staying[use] = true
			return nil
		}
		f.restored[use] = !slices.ContainsFunc(steps, deletes)
		for _, step := range steps {
			r, target := step.Prior, m.Target(step.Prior.Destination)
			deletedUnread := target.Def.Owned && r.Before == nil
			if !force && !deletedUnread && step.Action == batch.Undo && !r.Linked && r.Key != nil {
				chunks[target], owners[r] = append(chunks[target], r), use
			}
		}
		if len(owners) < surveyChunk {
			return nil
		}
		return readChunks()
	})
	if err != nil {
		return err
	}
	return readChunks()
}

// spread makes all stay that the staying items need, directly or through others.
func (f *forecast) spread() {
	for queue := slices.Collect(maps.Keys(f.staying)); len(queue) > 0; queue = queue[1:] {
		for _, needed := range f.needs[queue[0]] {
			if !f.staying[needed] && !f.restored[needed] {
				f.staying[needed] = true
				queue = append(queue, needed)
			}
		}
	}
}
