package rollback

import (
	"context"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// putBacks holds the items that get a released record back, whose key another item may have taken since.
type putBacks map[item.Identity]*coord.Contender

func putsRecordBack(step batch.Step) bool {
	return step.Action == batch.Revert && !step.Prior.State.Held()
}

// note replaces what is known of an item.
func (c putBacks) note(m *coord.Migration, t *tracking.Item, steps []batch.Step) error {
	// A duplicate row has the identity of an item, and must not replace that.
	if t.Row == 0 {
		delete(c, t.Identity)
	}
	for _, step := range steps {
		if !putsRecordBack(step) || step.Prior.Linked {
			continue
		}
		for _, h := range m.Target(step.Prior.Destination).HeldKeys(step.Prior) {
			values, err := coord.DecodeKey(h.Stored)
			if err != nil {
				return err
			}
			if c[t.Identity] == nil {
				c[t.Identity] = &coord.Contender{Identity: t.Identity}
			}
			// The record goes back under its key, whoever has the same match values.
			c[t.Identity].Wants = append(c[t.Identity].Wants, &coord.WantedKey{Target: h.Target, Match: h.Match, Values: values, Unused: h.Match})
		}
	}
	return nil
}

// addUndos queues the undos. Those that want another item's key come last, once its holder has been undone if it is to be.
func (c putBacks) addUndos(ctx context.Context, l *coord.Leader, undos coord.Undos, someRefer bool, inUse *coord.InUse) error {
	if len(c) == 0 {
		return l.AddUndos(ctx, undos, someRefer, inUse)
	}
	var contenders []*coord.Contender
	err := undos(func(undo coord.Undo) error {
		if contender := c[undo.Identity]; contender != nil && undo.Row == 0 && inUse.Kept(undo.Identity) == nil {
			contenders = append(contenders, contender)
		}
		return nil
	})
	if err == nil {
		contenders, err = l.Contended(ctx, contenders)
	}
	if err != nil {
		return err
	}
	contends := map[item.Identity]bool{}
	for _, contender := range contenders {
		contends[contender.Identity] = true
	}
	others := func(each func(coord.Undo) error) error {
		return undos(func(undo coord.Undo) error {
			if contends[undo.Identity] && undo.Row == 0 {
				return nil
			}
			return each(undo)
		})
	}
	err = l.AddUndos(ctx, others, someRefer, inUse)
	for err == nil && len(contenders) > 0 {
		contenders, err = queueContenders(ctx, l, contenders)
	}
	return err
}

// queueContenders ends the pass, queues the contenders that can then act, and gives those that are left.
func queueContenders(ctx context.Context, l *coord.Leader, contenders []*coord.Contender) ([]*coord.Contender, error) {
	if err := l.EndPass(ctx, nil); err != nil {
		return nil, err
	}
	ready, left, err := l.ResolveContention(ctx, contenders, func(item.Identity) coord.Forecast { return coord.Stays })
	if err != nil {
		return nil, err
	}
	for _, c := range ready {
		if c.Failure != nil {
			// A retry would not check who holds the key.
			c.Failure.Blocked = false
		}
		if err := l.Add(ctx, events.Entry{Identity: c.Identity, Known: true, Vacate: c.Vacate, Error: c.Failure}); err != nil {
			return nil, err
		}
	}
	return left, nil
}
