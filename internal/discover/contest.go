package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
)

// A contest is the items that want a key which another item may yet give up. Their entries are on disk.
type contest struct {
	shelf spool.Store
	all   []*contender
	// closed says that no waiter will move any more before the contest is over.
	closed bool
}

type contender struct {
	coord.Contender
	key   item.Hash
	place spool.Ref
	wants []want
	draft bool
}

func (c *contest) add(e *sifted) (err error) {
	added := &contender{Contender: coord.Contender{Identity: e.Identity}, key: e.key, wants: e.wants, draft: e.Draft}
	for i := range e.wants {
		added.Wants = append(added.Wants, &e.wants[i].WantedKey)
	}
	added.place, err = shelve(&c.shelf, e.Entry)
	c.all = append(c.all, added)
	return err
}

// settleContest works through the contenders until all that are left depend on waiters.
func (d *discovery) settleContest(ctx context.Context) error {
	c := &d.sifter.contest
	for len(c.all) > 0 {
		progress, err := d.contestRound(ctx)
		if err != nil {
			return err
		}
		if !progress {
			break
		}
		if err := d.settlePass(ctx); err != nil {
			return err
		}
	}
	// The item's own entry follows a draft, and must not meet it here.
	c.all = slices.DeleteFunc(c.all, func(x *contender) bool { return x.draft })
	d.waiters.follow(c.all)
	return nil
}

// closeContest settles the contenders that are left, without waiting for any more holders to move.
func (d *discovery) closeContest(ctx context.Context) error {
	c := &d.sifter.contest
	if err := d.sifter.flush(ctx); err != nil || len(c.all) == 0 {
		return err
	}
	c.closed = true
	defer func() { c.closed = false }()
	return d.settle(ctx)
}

// contestRound queues what each contender can do now.
func (d *discovery) contestRound(ctx context.Context) (progress bool, err error) {
	c := &d.sifter.contest
	contenders := make([]*coord.Contender, len(c.all))
	for i, x := range c.all {
		contenders[i] = &x.Contender
		x.Failure, _ = d.sifter.obstacle(x.key, x.wants)
	}
	orphans := map[item.Hash]bool{}
	mayPrune := d.opts.Prune && d.complete && d.guardPrune() == nil
	err = d.leader.ResolveContention(ctx, contenders, func(holder item.Identity) coord.Forecast {
		key := item.HashText(holder.Token())
		known := d.index.known.Get(key)
		switch {
		case d.waiters.left[key] != nil && !c.closed:
			return coord.MovesSoon
		case !mayPrune || !known.orphan() || known.pruned:
			return coord.Stays
		case known.spared:
			return coord.MovesLater
		}
		orphans[key] = true
		return coord.MovesSoon
	})
	if err != nil {
		return false, err
	}
	for _, x := range c.all {
		if x.Decision == coord.Proceed || x.Decision == coord.Collide || x.Vacate {
			progress = true
			if err := d.queueContender(ctx, x); err != nil {
				return false, err
			}
		}
	}
	c.all = slices.DeleteFunc(c.all, func(x *contender) bool { return x.Decision == coord.Proceed || x.Decision == coord.Collide })
	if progress || len(orphans) == 0 {
		return progress, nil
	}
	return true, d.pruneEarly(ctx, orphans)
}

func (d *discovery) queueContender(ctx context.Context, x *contender) error {
	entry, err := unshelve(&d.sifter.contest.shelf, x.place)
	if err != nil {
		return err
	}
	entry.Vacate, entry.Again = x.Vacate, entry.Again && !x.Vacate && !x.Vacated
	switch x.Decision {
	case coord.Proceed:
		claim(x.key, x.wants)
	case coord.Collide:
		entry.Error, entry.Reinstate = x.Failure, x.MayReinstate()
	case coord.Wait, coord.Stall:
	}
	return d.sifter.queue(ctx, entry, x.key)
}

// collision is the failure of an item whose key another has for good.
func collision(w want, noWait bool) *item.Failure {
	remedy := "check the key fields in `map`"
	if noWait {
		remedy += ", or run without --no-wait if that item moves or the server tells the two apart"
	}
	return item.Fail(item.Collision, "%s: another item holds the key %s; %s", w.Target.Name, item.Preview(w.Values), remedy)
}
