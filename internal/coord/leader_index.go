package coord

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/index"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// indexPlace is where this machine keeps the migration's index.
func (m *Migration) indexPlace() index.Place {
	return index.Place{StateDir: m.Node.Conn.StateDir(), Name: m.Node.Conn.Namespace + "_" + m.Name}
}

// Index gives the local index, with all that was settled when the leader last waited for its batches.
// It is opened only now, so a run that needs no single item's tracking never builds it.
func (l *Leader) Index(ctx context.Context) (*index.Index, error) {
	if l.index == nil {
		l.index = l.Migration.kept.take()
	}
	if l.index == nil {
		var assigning []string
		for _, t := range l.Migration.Targets {
			if t.Traits.AssignsKeys {
				assigning = append(assigning, t.Name)
			}
		}
		opened, err := index.Open(ctx, l.Migration.readyIndexPlace(), l.Migration.Store, l.settled, assigning)
		if err != nil {
			return nil, err
		}
		l.index = opened
	}
	return l.index, l.index.CatchUp(ctx, l.settled)
}

// Holders gives the tokens of the items that held a key with this name when the run first asked, and still do.
func (l *Leader) Holders(ctx context.Context, name string, namer index.Namer) ([]string, error) {
	x, err := l.Index(ctx)
	if err != nil {
		return nil, err
	}
	if !x.KeysReady() {
		basis, err := l.Migration.keyForms(ctx)
		if err != nil {
			return nil, err
		}
		if err := x.CatchUpKeys(ctx, l.settled, basis, namer); err != nil {
			return nil, err
		}
	}
	return x.Holders(name)
}

// Entry gives an item's entry as Index has it, or nil if it has no tracking.
func (l *Leader) Entry(ctx context.Context, token string) (tracking.Entry, error) {
	x, err := l.Index(ctx)
	if err != nil {
		return nil, err
	}
	return x.Get(token)
}

// PutIndexAside lets other migrations use the index, until the leader next needs it. It closes it unless the migration keeps it open.
func (l *Leader) PutIndexAside() {
	if l.index != nil {
		l.Migration.kept.put(l.index)
		l.index = nil
	}
}

// ReplaceTracking makes all tracking that of the entries, one for each item. No batch may be out.
func (l *Leader) ReplaceTracking(ctx context.Context, entries func(add func(tracking.Entry) error) error) error {
	return l.rewrite(func(run *kv.Run) (*kv.Run, error) { return l.Migration.Store.Replace(ctx, run, entries) })
}

func (l *Leader) compact(ctx context.Context) error {
	return l.rewrite(func(run *kv.Run) (*kv.Run, error) { return l.Migration.Store.Compact(ctx, run) })
}

// rewrite removes the index if change begins a new era, since that may hold saved values which tracking has dropped.
func (l *Leader) rewrite(change func(*kv.Run) (*kv.Run, error)) (err error) {
	era := l.settled.Ledger.Era
	l.settled, err = change(l.settled)
	if l.settled.Ledger.Era != era {
		l.PutIndexAside()
		l.Migration.CloseIndex()
		index.RemoveUnless(l.Migration.indexPlace(), l.settled.Ledger.Era)
	}
	if errors.Is(err, kv.ErrConflict) {
		return kv.ErrEnded
	}
	return err
}

// UpdateIndex brings this machine's index up to date where it can, so that this and later lookups read little.
func (m *Migration) UpdateIndex(ctx context.Context) error {
	run, err := m.Store.Run(ctx)
	if err != nil {
		return err
	}
	if x := index.Peek(m.indexPlace()); x != nil {
		x.Close()
		if x.Position() == run.Ledger.Position {
			return nil
		}
	} else if !m.Node.Conn.Embedded() {
		// Tracking holds saved values, which a mere lookup must not leave on another machine.
		return nil
	}
	if x := index.Borrow(ctx, m.indexPlace(), m.Store, run); x != nil {
		x.Close()
	}
	return nil
}

// Lookup gives the tracking of some items as a crash would leave it. It leaves out those that have none.
func (m *Migration) Lookup(ctx context.Context, ids ...item.Identity) ([]*tracking.Item, error) {
	var tokens []string
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		tokens = append(tokens, id.Token())
	}
	return m.LookupTokens(ctx, tokens...)
}

// LookupTokens is Lookup for items and rows. It reads the segments that this machine's index lacks, newest first, until it has them all.
func (m *Migration) LookupTokens(ctx context.Context, tokens ...string) (list []*tracking.Item, _ error) {
	x := index.Peek(m.indexPlace())
	if x != nil {
		defer x.Close()
	}
	found, err := m.findEntries(ctx, x, tokens)
	for errors.Is(err, kv.ErrDiverged) || errors.Is(err, kv.ErrConflict) {
		found, err = m.findEntries(ctx, nil, tokens)
	}
	if err != nil {
		return nil, err
	}
	for _, token := range tokens {
		if found[token].State() == "" {
			continue
		}
		t, err := found[token].Decode()
		if err != nil {
			return nil, err
		}
		list = append(list, t)
	}
	return list, nil
}

// findEntries may be given a nil index.
func (m *Migration) findEntries(ctx context.Context, x *index.Index, tokens []string) (map[string]tracking.Entry, error) {
	run, err := m.Store.Run(ctx)
	if err != nil {
		return nil, err
	}
	if x == nil {
		return m.Store.Find(ctx, run, kv.Position{}, tokens)
	}
	found, err := m.Store.Find(ctx, run, x.Position(), tokens)
	for _, token := range tokens {
		if err == nil && found[token] == nil {
			found[token], err = x.Get(token)
		}
	}
	return found, err
}
