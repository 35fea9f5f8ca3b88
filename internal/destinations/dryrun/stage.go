package dryrun

import (
	"sync"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
)

// A Stage is what all destinations of one plan would hold that they do not.
type Stage struct {
	// Show is how many changes of each migration are kept.
	Show int

	mu    sync.Mutex
	shelf spool.Store
	// records gives the place of each record, or nil for one that would be deleted.
	records map[item.Hash]*spool.Ref
	// matches lists, for each address, the sets of fields by which records are looked for there.
	matches  map[string][][]string
	doubles  []*double
	assigned int
	changes  map[string][]Change
}

// Close discards what the stage holds.
func (s *Stage) Close() { s.shelf.Close() }

// Wrap gives a destination that changes nothing.
func (s *Stage) Wrap(settings *definition.Destination, inner connector.Destination) connector.Destination {
	if s.matches == nil {
		s.matches = map[string][][]string{}
	}
	if address := inner.Traits().Address; len(settings.Match) > 0 {
		s.matches[address] = append(s.matches[address], settings.Match)
	}
	d := &double{inner, s, settings, inner.Traits()}
	s.doubles = append(s.doubles, d)
	return d
}

func (s *Stage) get(slot item.Hash) (record item.Object, staged bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place, staged := s.records[slot]
	if place == nil {
		return nil, staged, nil
	}
	data, err := s.shelf.Get(*place)
	if err != nil {
		return nil, true, err
	}
	v, err := item.Decode(data)
	record, _ = v.(item.Object)
	return record, true, err
}

func (s *Stage) put(slot item.Hash, record item.Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records == nil {
		s.records = map[item.Hash]*spool.Ref{}
	}
	if s.records[slot] = nil; record == nil {
		return nil
	}
	data, err := item.Encode(record)
	if err != nil {
		return err
	}
	place, err := s.shelf.Put(data)
	s.records[slot] = &place
	return err
}
