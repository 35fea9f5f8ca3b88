package discover

import (
	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/spool"
)

// An entrySpool keeps entries on disk, all but their Revision. Its zero value is empty, and it must be closed.
type entrySpool struct{ store spool.Store }

func (s *entrySpool) put(entry events.Entry) (spool.Ref, error) {
	data, err := json.Marshal(entry)
	if err != nil {
		return spool.Ref{}, err
	}
	return s.store.Put(data)
}

func (s *entrySpool) get(ref spool.Ref) (entry events.Entry, _ error) {
	data, err := s.store.Get(ref)
	if err != nil {
		return entry, err
	}
	err = json.Unmarshal(data, &entry)
	return entry, err
}

// close drops the entries, and leaves the spool ready for more.
func (s *entrySpool) close() {
	s.store.Close()
	*s = entrySpool{}
}
