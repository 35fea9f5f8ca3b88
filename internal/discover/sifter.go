package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
)

const maxSiftedBytes = 8 << 20

// A sifter keeps the items whose key another holds from being written. It works in
// chunks, since only the destination can say which keys are the same.
type sifter struct {
	m      *coord.Migration
	def    *definition.Migration
	leader *coord.Leader
	index  *index
	// keyMaps compute just the key, match and surveyed fields for each destination.
	keyMaps     []*mapping.Expr
	conversions []connector.Conversion
	// again builds the source for a survey. It is nil once used, and for a source that can be read only once.
	again func() (sources.Reader, error)

	entries []sifted
	bytes   int
	checked bool
	strays  strays
	contest contest
	// creates says that some item may get a new record.
	creates bool
	// noWait says that there is no later pass.
	noWait bool
	// added counts all entries so far.
	added int
}

type sifted struct {
	events.Entry
	value any
	key   item.Hash
	wants []want
	// keyed says that others can refer to the item already.
	keyed bool
}

type want struct {
	coord.WantedKey
	keys         *keyIndex
	slot, folded item.Hash
}

func newSifter(l *coord.Leader, x *index, noWait bool) *sifter {
	return &sifter{m: l.Migration, def: l.Migration.Def, leader: l, index: x, noWait: noWait}
}

// prepare sets keyMaps and conversions. A run that changes nothing never needs them.
func (s *sifter) prepare(ctx context.Context) error {
	for _, t := range s.m.Targets[len(s.keyMaps):] {
		conversion, err := t.Conversion(ctx)
		if err != nil {
			return err
		}
		s.conversions = append(s.conversions, conversion)
		s.keyMaps = append(s.keyMaps, t.Def.Map.Only(slices.Concat(t.Def.Match, t.Traits.Key, conversion.Surveyed())))
	}
	return nil
}

func (e *sifted) typed() item.Typed { return item.Typed{Value: e.value, Types: e.Types} }

func (s *sifter) add(ctx context.Context, entry events.Entry, c candidate) error {
	s.entries, s.bytes = append(s.entries, sifted{Entry: entry, value: c.value, key: c.key, keyed: c.keyed}), s.bytes+entry.Size()
	if s.added++; len(s.entries) >= coord.KeysPerCall || s.bytes >= maxSiftedBytes {
		return s.flush(ctx)
	}
	return nil
}

// drain queues all that has been added.
func (s *sifter) drain(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	return s.strays.release(ctx, s.leader)
}

func (s *sifter) flush(ctx context.Context) error {
	if len(s.entries) == 0 {
		return nil
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	if err := s.check(ctx); err != nil {
		return err
	}
	if !s.index.loaded {
		if err := s.index.loadKeys(ctx, s.m); err != nil {
			return err
		}
	}
	for i, t := range s.m.Targets {
		if err := s.locate(ctx, s.index.keys[t.Name], s.keyMaps[i], s.conversions[i]); err != nil {
			return err
		}
	}
	for i := range s.entries {
		if err := s.sift(ctx, &s.entries[i]); err != nil {
			return err
		}
	}
	clear(s.entries)
	s.entries, s.bytes = s.entries[:0], 0
	return nil
}

// locate works out which of one destination's keys each entry wants.
func (s *sifter) locate(ctx context.Context, keys *keyIndex, keyMap *mapping.Expr, conversion connector.Conversion) error {
	records, guesses := make([]item.Object, len(s.entries)), false
	for i := range s.entries {
		e := &s.entries[i]
		if e.Error != nil {
			continue
		}
		record, err := keyMap.Record(e.value, e.Ref)
		if err != nil {
			e.Error = keys.target.MapFailure(err)
			continue
		}
		records[i] = record
		guesses = conversion.Survey(record, e.typed()) || guesses
	}
	if guesses {
		if err := s.surveyAll(ctx); err != nil {
			return err
		}
	}
	var asked [2][]item.Object
	var askers [2][]*sifted
	for i := range s.entries {
		e := &s.entries[i]
		if e.Error != nil {
			continue
		}
		record, failure := conversion.Convert(records[i], e.typed())
		if failure != nil {
			e.Error = keys.target.WrapFailure(failure)
			continue
		}
		var fields [2]item.Object
		fields[0], fields[1], e.Error = keys.target.Locate(record)
		for kind, values := range fields {
			if values != nil {
				asked[kind], askers[kind] = append(asked[kind], values), append(askers[kind], e)
			}
		}
	}
	for kind := range asked {
		names, err := keys.target.Canonical(ctx, asked[kind])
		if err != nil {
			return err
		}
		for i, name := range names {
			if e := askers[kind][i]; name.Failure != nil {
				e.Error = name.Failure
			} else {
				e.wants = append(e.wants, s.want(keys, e, kind, asked[kind][i], name.Text))
			}
		}
	}
	return nil
}

func (s *sifter) want(keys *keyIndex, e *sifted, kind int, values item.Object, name string) want {
	w := want{WantedKey: coord.WantedKey{Target: keys.target, Match: kind == byMatch, Values: values}, keys: keys}
	w.slot, w.folded = slot(kind, name), keys.foldedSlot(kind, values)
	if w.Match {
		hasKey := slices.ContainsFunc(e.wants, func(other want) bool { return other.keys == keys })
		// Under --force, a record that is gone is looked for by its match again.
		w.Unused = hasKey || s.index.known.Get(e.key).complete && !s.leader.Run.Force
	}
	return w
}

// sift queues an entry with all its keys or with a failure, or leaves it to the contest.
func (s *sifter) sift(ctx context.Context, e *sifted) error {
	if e.Error != nil {
		return s.queue(ctx, e.Entry, e.key)
	}
	if e.Draft && e.keyed && !slices.ContainsFunc(e.wants, func(w want) bool { return w.keys.holders.Get(w.slot).by != holder(e.key[:]) }) {
		// It keeps its keys, so others can refer to it as it is.
		claim(e.key, e.wants)
		return nil
	}
	s.creates = s.creates || s.leader.Run.Force || !s.index.known.Get(e.key).complete
	var contested *want
	e.Error, contested = s.obstacle(e.key, e.wants)
	switch {
	case e.Error != nil:
	case contested == nil:
		claim(e.key, e.wants)
	case s.noWait:
		e.Error = collision(*contested, true)
	default:
		return s.contest.add(e)
	}
	return s.queue(ctx, e.Entry, e.key)
}

// obstacle gives the reason why an item cannot have its keys, or else one that only a later pass can decide.
func (s *sifter) obstacle(key item.Hash, wants []want) (failure *item.Failure, contested *want) {
	self := holder(key[:])
	for i, w := range wants {
		held, alike := w.keys.holders.Get(w.slot), w.keys.folded.Get(w.folded)
		switch {
		case held.by == self:
		case s.index.rivals[held.by] != "":
			return w.HeldByMigration(s.index.rivals[held.by]), nil
		case held.claimed:
			return collision(w, false), nil
		case held.by != holder{}, alike != holder{} && alike != self && !w.Unused:
			contested = &wants[i]
		}
	}
	return nil, contested
}

// claim gives an item its keys for the rest of the run.
func claim(key item.Hash, wants []want) {
	for _, w := range wants {
		*w.keys.holders.At(w.slot) = hold{holder(key[:]), true}
		w.keys.addFolded(w.folded, holder(key[:]))
	}
}

func (s *sifter) queue(ctx context.Context, entry events.Entry, key item.Hash) error {
	if entry.Row == 0 && !entry.Again {
		entry.Revision = s.index.known.Get(key).revision
	}
	return s.strays.add(ctx, s.leader, entry)
}
