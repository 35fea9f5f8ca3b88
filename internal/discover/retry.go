package discover

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// retry writes or prunes the items again that other records have blocked.
func (d *discovery) retry(ctx context.Context) error {
	if err := d.sifter.drain(ctx); err != nil {
		return err
	}
	return d.leader.RetryBlocked(ctx, func(ctx context.Context, blocked []*tracking.Item) error {
		if err := d.settlePass(ctx); err != nil {
			return err
		}
		for some := range slices.Chunk(blocked, payloadsAtOnce) {
			if err := d.addAgain(ctx, some); err != nil {
				return err
			}
		}
		if err := d.closeContest(ctx); err != nil {
			return err
		}
		return d.sifter.drain(ctx)
	})
}

const payloadsAtOnce = 32

func (d *discovery) addAgain(ctx context.Context, blocked []*tracking.Item) error {
	messages := make([]*events.Failure, len(blocked))
	var group errgroup.Group
	for i, t := range blocked {
		group.Go(func() (err error) {
			messages[i], err = d.m.Failed.Get(ctx, d.m.Failed.Subject(t.Error.Category, t.Token()), t.Error.Seq)
			return err
		})
	}
	err := group.Wait()
	for i := 0; i < len(blocked) && err == nil; i++ {
		entry := d.leader.RetryEntry(blocked[i])
		if entry.Prune {
			err = d.leader.Add(ctx, entry)
		} else if messages[i] != nil {
			entry.Payload, entry.Types = messages[i].Payload, messages[i].Types
			err = d.writeAgain(ctx, entry)
		}
	}
	return err
}

func (d *discovery) writeAgain(ctx context.Context, entry events.Entry) error {
	value, err := item.Decode(entry.Payload)
	if err != nil {
		return err
	}
	if len(d.def.Refs) > 0 {
		// Its version covers the references already.
		resolved, _ := d.refs.resolve(entry, value, func(item.Hash) bool { return false })
		entry.Refs, entry.Error = resolved.Refs, resolved.Error
	}
	return d.sifter.add(ctx, entry, candidate{value: value, key: item.HashText(entry.Identity.Token())})
}

// awaitsDependents reports whether an item's old record cannot go until its dependents refer to the new one.
func (d *discovery) awaitsDependents() bool {
	return len(d.def.Dependents()) > 0 && slices.ContainsFunc(d.leader.Blocked(), func(t *tracking.Item) bool { return len(t.Held()) > len(d.m.Targets) })
}
