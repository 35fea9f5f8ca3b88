package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
)

// contenders are the items that want a key which another item may yet give up.
// coord.Leader.ResolveContention decides their order.
type contenders struct {
	left    []*coord.Contender
	details map[*coord.Contender]contenderDetails
	entries entrySpool
	// final says that no waiter will move before they are decided.
	final bool
}

type contenderDetails struct {
	id     item.Hash
	entry  spool.Ref
	wants  []want
	shares []share
	draft  bool
}

func (cs *contenders) add(c *candidate) error {
	ref, err := cs.entries.put(c.entry)
	if err != nil {
		return err
	}
	added := &coord.Contender{Identity: c.entry.Identity}
	for i := range c.wants {
		added.Wants = append(added.Wants, &c.wants[i].key)
	}
	cs.left = append(cs.left, added)
	cs.details[added] = contenderDetails{c.id, ref, c.wants, c.shares, c.entry.Draft}
	return nil
}

// resolveContenders writes contenders, a pass at a time, until all that are left depend on waiters.
func (d *discovery) resolveContenders(ctx context.Context) error {
	cs := &d.contenders
	for len(cs.left) > 0 {
		progress, err := d.queueContenders(ctx)
		if err != nil {
			return err
		}
		if !progress {
			break
		}
		if err := d.endPass(ctx); err != nil {
			return err
		}
	}
	d.deferContenders()
	// The item's own entry follows a draft, and must not contend with it.
	cs.left = slices.DeleteFunc(cs.left, func(c *coord.Contender) bool { return cs.details[c].draft })

	ids, details := map[item.Hash]bool{}, map[*coord.Contender]contenderDetails{}
	for _, c := range cs.left {
		ids[cs.details[c].id], details[c] = true, cs.details[c]
	}
	cs.details = details
	d.waiters.setContending(ids)
	return nil
}

// finishContenders decides the contenders that are left, without waiting for any more holders to move.
// It also sees to the items that wait to share a record, or may be told of one.
func (d *discovery) finishContenders(ctx context.Context) error {
	if err := d.checker.flush(ctx); err != nil || len(d.contenders.left)+len(d.sharers.waiting) == 0 && !d.leader.Run.Adopts {
		return err
	}
	if err := d.leader.Finishing(ctx); err != nil {
		return err
	}
	d.contenders.final = true
	defer func() { d.contenders.final = false }()
	return d.awaitWrites(ctx)
}

// queueContenders queues those that can act now or, if there are none, prunes the orphans whose keys they wait for.
func (d *discovery) queueContenders(ctx context.Context) (progress bool, _ error) {
	cs := &d.contenders
	for _, c := range cs.left {
		c.Failure, _ = d.checker.holders.findObstacle(cs.details[c].id, cs.details[c].wants)
	}
	orphans := map[item.Hash]bool{}
	mayPrune := d.opts.Prune && (d.complete || d.changes != nil) && d.guardPrune() == nil
	ready, left, err := d.leader.ResolveContention(ctx, cs.left, func(holder item.Identity) coord.Forecast {
		id := idOf(holder)
		known := d.census.known.Get(id)
		switch {
		case d.waiters.left[id] != nil && !cs.final, d.lines.mayMove(id):
			return coord.MovesSoon
		case !mayPrune || !d.isOrphan(known) || known.is(pruned):
			return coord.Stays
		case known.is(pruneTried):
			return coord.MovesLater
		}
		orphans[id] = true
		return coord.MovesSoon
	})
	if err != nil {
		return false, err
	}
	cs.left = left
	for _, c := range ready {
		if err := d.queueContender(ctx, c); err != nil {
			return false, err
		}
	}
	if len(ready) == 0 && len(orphans) > 0 {
		return true, d.prune(ctx, orphans)
	}
	return len(ready) > 0, nil
}

func (d *discovery) queueContender(ctx context.Context, c *coord.Contender) error {
	details := d.contenders.details[c]
	entry, err := d.contenders.entries.get(details.entry)
	if err != nil {
		return err
	}
	entry.Vacate = c.Vacate
	entry.Again = entry.Again && !c.Vacate && !c.Vacated
	switch c.Decision {
	case coord.Proceed:
		reserve(details.id, details.wants)
	case coord.Collide:
		entry.Error, entry.Reinstate = c.Failure, c.MayReinstate()
	}
	if entry.Error == nil && details.shares != nil {
		return d.sharers.add(entry, details.id, details.shares)
	}
	return d.leader.Add(ctx, entry)
}
