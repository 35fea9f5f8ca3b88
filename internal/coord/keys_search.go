package coord

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A holderSearch matches the keys in tracking against those that are wanted.
type holderSearch struct {
	wanted map[spelling][]*WantedKey
	// pending holds the keys that wait to be put in canonical form.
	pending []trackedKey
	hits    []hit
	// aliases holds those of the hits.
	aliases map[*Target][]*Alias
}

type trackedKey struct {
	key    *WantedKey
	item   *tracking.Item
	record *tracking.Record
}

// A hit is a held key that is a wanted one. If it has an alias, only reading both can tell.
type hit struct {
	want  *WantedKey
	held  trackedKey
	alias *Alias
}

func (s *holderSearch) scan(ctx context.Context, m *Migration, def *definition.Migration) error {
	err := m.EachHeldKey(ctx, def, func(change kv.Change, keys []HeldKey) error {
		for _, h := range keys {
			values, err := DecodeKey(h.Stored)
			if err != nil {
				return err
			}
			s.pending = append(s.pending, trackedKey{&WantedKey{Target: h.Target, Match: h.Match, Values: values}, change.Tracking, h.Record})
		}
		if len(s.pending) < KeysPerCall {
			return nil
		}
		return s.match(ctx)
	})
	if err != nil {
		return err
	}
	if err := s.match(ctx); err != nil {
		return err
	}
	for t, aliases := range s.aliases {
		if err := t.CompareAliases(ctx, aliases); err != nil {
			return err
		}
	}
	for _, h := range s.hits {
		t := h.held.item
		holder := KeyHolder{Migration: def.Name, Identity: t.Identity, Record: h.held.record, Error: t.Error}
		switch {
		case h.alias == nil:
		case h.alias.Failure != nil:
			holder.ReadFailure = h.alias.Failure
		case h.alias.Apart:
			continue
		default:
			holder.Unproven = !h.alias.Same
		}
		h.want.Holders = append(h.want.Holders, holder)
	}
	return nil
}

func (s *holderSearch) match(ctx context.Context) error {
	keys := make([]*WantedKey, len(s.pending))
	for i, held := range s.pending {
		keys[i] = held.key
	}
	if err := canonicalize(ctx, keys); err != nil {
		return err
	}
	for _, held := range s.pending {
		if held.key.canonical == "" {
			continue
		}
		for _, w := range s.wanted[held.key.exact()] {
			s.hits = append(s.hits, hit{w, held, nil})
		}
		if !held.key.mayBeNormalized() || held.record.Key == nil {
			continue
		}
		for _, w := range s.wanted[held.key.normalized()] {
			if w.canonical != held.key.canonical {
				alias := &Alias{Values: w.Values, Match: w.Match, Of: held.record}
				s.hits = append(s.hits, hit{w, held, alias})
				s.aliases[w.Target] = append(s.aliases[w.Target], alias)
			}
		}
	}
	s.pending = s.pending[:0]
	return nil
}

func canonicalize(ctx context.Context, wants []*WantedKey) error {
	type kind struct {
		target *Target
		match  bool
	}
	groups := map[kind][]*WantedKey{}
	for _, w := range wants {
		if w.canonical == "" {
			groups[kind{w.Target, w.Match}] = append(groups[kind{w.Target, w.Match}], w)
		}
	}
	for kind, group := range groups {
		for some := range slices.Chunk(group, KeysPerCall) {
			keys := make([]item.Object, len(some))
			for i, w := range some {
				keys[i] = w.Values
			}
			names, err := kind.target.Canonical(ctx, keys)
			if err != nil {
				return err
			}
			for i, name := range names {
				some[i].canonical = name.Text
			}
		}
	}
	return nil
}
