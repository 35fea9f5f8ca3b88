package discover

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

func stillReferred(migration string) *item.Failure {
	return item.Fail(item.Conflict, "records of %s still refer to it; --force removes it all the same", migration)
}

// keepInUse gives a failure to each undo of an orphan that a remaining record refers to, since not
// every destination has foreign keys. inUse gives the failures that are known so far.
func (d *discovery) keepInUse(ctx context.Context, undos []coord.Undo, inUse map[item.Identity]*item.Failure) error {
	orphans := map[string]*coord.Undo{}
	for i, undo := range undos {
		orphans[tracking.Use(d.m.Name, undo.Identity.Token())] = &undos[i]
	}
	refers := func(t *tracking.Item) bool { return t.Uses != nil && len(t.Held()) > 0 }
	for _, def := range d.def.Dependents() {
		if d.changes != nil && len(def.Refs) == 0 {
			// Its follower has scanned it under this definition, so none of its records refers to any.
			continue
		}
		dependent, _, err := d.m.OpenOther(ctx, def)
		if err != nil {
			return err
		}
		err = dependent.Each(ctx, refers, func(t *tracking.Item) error {
			for _, use := range t.Uses {
				if orphan := orphans[use]; orphan != nil {
					inUse[orphan.Identity] = stillReferred(def.Name)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	// An orphan that stays keeps those that it refers to.
	for queue := slices.Collect(maps.Keys(inUse)); len(queue) > 0; queue = queue[1:] {
		orphan := orphans[tracking.Use(d.m.Name, queue[0].Token())]
		if orphan == nil || orphan.Stays {
			continue
		}
		orphan.Stays, orphan.Error = true, inUse[queue[0]]
		for _, id := range orphan.Refers {
			inUse[id] = cmp.Or(inUse[id], stillReferred(d.m.Name))
			queue = append(queue, id)
		}
	}
	return nil
}

// sharedKeys finds the records of orphans that a dependent migration writes to as well.
type sharedKeys struct {
	wants   []*coord.WantedKey
	orphans []item.Identity
}

// add notes the records that pruning an orphan would delete.
func (s *sharedKeys) add(m *coord.Migration, orphan *tracking.Item) error {
	if len(m.Def.Dependents()) == 0 {
		return nil
	}
	for _, r := range orphan.Held() {
		t := m.Target(r.Destination)
		if t == nil || r.Key == nil || r.Before != nil {
			continue
		}
		key, err := coord.DecodeKey(r.Key)
		if err != nil {
			return err
		}
		s.wants, s.orphans = append(s.wants, &coord.WantedKey{Target: t, Values: key}), append(s.orphans, orphan.Identity)
	}
	return nil
}

// findInUse adds a failure for each orphan whose record a dependent holds too.
func (s *sharedKeys) findInUse(ctx context.Context, m *coord.Migration, inUse map[item.Identity]*item.Failure) error {
	if err := m.FindHolders(ctx, s.wants, m.Def.Dependents()); err != nil {
		return err
	}
	for i, w := range s.wants {
		if len(w.Holders) > 0 {
			inUse[s.orphans[i]] = item.Fail(item.Conflict, "item %s of %s has written to the record %s too; prune that item first. --force removes it all the same",
				w.Holders[0].Identity, w.Holders[0].Migration, item.Preview(w.Values))
		}
	}
	return nil
}
