package discover

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// payloadsAtOnce is how many messages of the failed stream are read side by side.
const payloadsAtOnce = 32

// retryBlocked writes or prunes again the items that other records have blocked.
func (d *discovery) retryBlocked(ctx context.Context) error {
	if err := d.checker.flush(ctx); err != nil {
		return err
	}
	return d.leader.RetryBlocked(ctx, func(ctx context.Context, blocked []*tracking.Item) error {
		if err := d.endPass(ctx); err != nil {
			return err
		}
		if err := d.sendAgain(ctx, blocked, nil); err != nil {
			return err
		}
		return runSteps(ctx, d.finishContenders, d.checker.flush)
	})
}

// sendAgain sends on failed items from their stored payloads. Those that failures names fail anew with that.
func (d *discovery) sendAgain(ctx context.Context, items []*tracking.Item, failures map[item.Identity]*item.Failure) error {
	for some := range slices.Chunk(items, payloadsAtOnce) {
		if err := d.sendSomeAgain(ctx, some, failures); err != nil {
			return err
		}
	}
	return nil
}

// messagesOf reads the failures of some items. One that is gone is nil.
func (d *discovery) messagesOf(ctx context.Context, failed []*tracking.Item) ([]*events.Failure, error) {
	messages := make([]*events.Failure, len(failed))
	var group errgroup.Group
	group.SetLimit(payloadsAtOnce)
	for i, t := range failed {
		group.Go(func() (err error) {
			messages[i], err = d.m.Failed.Get(ctx, t.Error.Category, t.Token(), t.Error.Seq)
			return err
		})
	}
	return messages, group.Wait()
}

func (d *discovery) sendSomeAgain(ctx context.Context, blocked []*tracking.Item, failures map[item.Identity]*item.Failure) error {
	messages, err := d.messagesOf(ctx, blocked)
	if err != nil {
		return err
	}
	for i, t := range blocked {
		var err error
		entry := d.leader.RetryEntry(t)
		if entry.Prune {
			err = d.leader.Add(ctx, entry)
		} else if messages[i] != nil {
			entry.Payload, entry.Types, entry.Error = messages[i].Payload, messages[i].Types, failures[t.Identity]
			err = d.writeAgain(ctx, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *discovery) writeAgain(ctx context.Context, entry events.Entry) error {
	value, err := item.Decode(entry.Payload)
	if err != nil {
		return err
	}
	if len(d.def.Refs) > 0 {
		// Its version covers the references already.
		resolved, _, err := d.refs.resolve(entry, value, func(item.Hash) bool { return false })
		if err != nil {
			return err
		}
		entry.Refs, entry.Error = resolved.Refs, resolved.Error
	}
	return d.checker.add(ctx, &candidate{entry: entry, value: value, id: idOf(entry.Identity)})
}

// blockedByDependents reports whether an item's old record cannot go until its dependents refer to the new one.
func (d *discovery) blockedByDependents() bool {
	hasOldRecord := func(t *tracking.Item) bool { return len(t.Held()) > len(d.m.Targets) }
	return len(d.def.Dependents()) > 0 && slices.ContainsFunc(d.leader.Blocked(), hasOldRecord)
}
