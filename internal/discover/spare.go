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

// spare fails the orphans that records which stay refer to, since not every destination has
// foreign keys. needed gives the failure of those that are known so far.
func (d *discovery) spare(ctx context.Context, undos []coord.Undo, needed map[item.Identity]*item.Failure) error {
	orphans := map[string]*coord.Undo{}
	for i, undo := range undos {
		orphans[tracking.Use(d.m.Name, undo.Identity.Token())] = &undos[i]
	}
	for _, def := range d.def.Dependents() {
		dependent, _, err := d.m.OpenOther(ctx, def)
		if err == nil {
			err = dependent.Each(ctx, func(t *tracking.Item) bool { return t.Uses != nil && len(t.Held()) > 0 }, func(t *tracking.Item) error {
				for _, use := range t.Uses {
					if orphan := orphans[use]; orphan != nil {
						needed[orphan.Identity] = stillReferred(def.Name)
					}
				}
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	for queue := slices.Collect(maps.Keys(needed)); len(queue) > 0; queue = queue[1:] {
		orphan := orphans[tracking.Use(d.m.Name, queue[0].Token())]
		if orphan == nil || orphan.Stays {
			continue
		}
		orphan.Stays, orphan.Error = true, needed[queue[0]]
		for _, id := range orphan.Refers {
			needed[id], queue = cmp.Or(needed[id], stillReferred(d.m.Name)), append(queue, id)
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

func (s *sharedKeys) find(ctx context.Context, m *coord.Migration, needed map[item.Identity]*item.Failure) error {
	if err := m.FindHolders(ctx, s.wants, m.Def.Dependents()); err != nil {
		return err
	}
	for i, w := range s.wants {
		if len(w.Holders) > 0 {
			needed[s.orphans[i]] = item.Fail(item.Conflict, "item %s of %s has written to the record %s too; prune that item first. --force removes it all the same",
				w.Holders[0].Identity, w.Holders[0].Migration, item.Preview(w.Values))
		}
	}
	return nil
}
