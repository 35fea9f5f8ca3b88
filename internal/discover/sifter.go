package discover

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/destinations"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

const maxSiftedBytes = 8 << 20

// A sifter fails the items whose key another holds, before they are queued. It works in
// chunks, since only the destination can say which keys are the same.
type sifter struct {
	*coord.Leader
	index *index
	// keyMaps compute just the key and match fields for each destination.
	keyMaps []*mapping.Expr

	entries []sifted
	bytes   int
	checked bool
	strays  strays
	// added counts all entries so far.
	added int
}

type sifted struct {
	events.Entry
	value any
	key   item.Hash
	wants []want
}

type want struct {
	keys *keyIndex
	slot item.Hash
	key  item.Object
}

func newSifter(l *coord.Leader, x *index) *sifter {
	s := &sifter{Leader: l, index: x}
	for _, t := range l.Targets {
		s.keyMaps = append(s.keyMaps, t.Map.Only(slices.Concat(t.Match, t.Traits.Key)))
	}
	return s
}

func (s *sifter) add(ctx context.Context, entry events.Entry, c candidate) error {
	s.entries, s.bytes = append(s.entries, sifted{Entry: entry, value: c.value, key: c.key}), s.bytes+entry.Size()
	if s.added++; len(s.entries) >= chunk || s.bytes >= maxSiftedBytes {
		return s.flush(ctx)
	}
	return nil
}

// drain queues all that has been added.
func (s *sifter) drain(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	return s.strays.release(ctx, s.Leader)
}

func (s *sifter) flush(ctx context.Context) error {
	if len(s.entries) == 0 {
		return nil
	}
	if err := s.check(ctx); err != nil {
		return err
	}
	if !s.index.loaded {
		if err := s.index.loadKeys(ctx, s.Migration); err != nil {
			return err
		}
	}
	for i, t := range s.Targets {
		if err := s.locate(ctx, s.index.keys[t.Name], s.keyMaps[i]); err != nil {
			return err
		}
	}
	for i := range s.entries {
		e := &s.entries[i]
		if e.Error == nil {
			e.Error = e.take(s.index.rivals)
		}
		if e.Row == 0 {
			e.Revision = s.index.known.Get(e.key).revision
		}
		if err := s.strays.add(ctx, s.Leader, e.Entry); err != nil {
			return err
		}
	}
	clear(s.entries)
	s.entries, s.bytes = s.entries[:0], 0
	return nil
}

// locate works out which of one destination's keys each entry wants.
func (s *sifter) locate(ctx context.Context, keys *keyIndex, keyMap *mapping.Expr) error {
	var asked [2][]item.Object
	var askers [2][]*sifted
	for i := range s.entries {
		e := &s.entries[i]
		if e.Error != nil {
			continue
		}
		record, err := keyMap.Record(e.value, e.Ref)
		if err != nil {
			e.Error = keys.MapFailure(err)
			continue
		}
		var fields [2]item.Object
		fields[0], fields[1], e.Error = keys.Locate(record)
		for kind, values := range fields {
			if values != nil {
				asked[kind], askers[kind] = append(asked[kind], values), append(askers[kind], e)
			}
		}
	}
	for kind := range asked {
		names, err := keys.Canonical(ctx, asked[kind])
		if err != nil {
			return err
		}
		for i, name := range names {
			if e := askers[kind][i]; name.Failure != nil {
				e.Error = name.Failure
			} else {
				e.wants = append(e.wants, want{keys, slot(kind, name.Text), asked[kind][i]})
			}
		}
	}
	return nil
}

// take gives an entry all its keys, or none.
func (e *sifted) take(rivals map[holder]string) *item.Failure {
	for _, w := range e.wants {
		if by := w.keys.holders.Get(w.slot); rivals[by] != "" {
			return item.Fail(item.Collision, "%s: migration %s holds the key %s; if both are to write that record, order them with depends_on",
				w.keys.Name, rivals[by], item.Preview(w.key))
		} else if by != (holder{}) && by != holder(e.key[:]) {
			return item.Fail(item.Collision, "%s: another item holds the key %s; check the key fields in `map`", w.keys.Name, item.Preview(w.key))
		}
	}
	for _, w := range e.wants {
		*w.keys.holders.At(w.slot) = holder(e.key[:])
	}
	return nil
}

// check lets the destinations look at the first records, before any is written.
func (s *sifter) check(ctx context.Context) error {
	if s.checked || !slices.ContainsFunc(s.entries, func(e sifted) bool { return e.Error == nil }) {
		return nil
	}
	s.checked = true
	var findings []error
	for _, t := range s.Targets {
		checker, ok := t.Connector.(destinations.Checker)
		if !ok {
			continue
		}
		var sample []item.Object
		for _, e := range s.entries {
			if record, err := t.Map.Record(e.value, e.Ref); e.Error == nil && err == nil {
				sample = append(sample, record)
			}
		}
		findings = append(findings, t.Blame(t.Retry.Do(ctx, func() error { return checker.Check(ctx, sample) })))
	}
	return errors.Join(findings...)
}
