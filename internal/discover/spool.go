package discover

import (
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/spool"
)

// An entrySpool keeps entries on disk, all but their Tracking. Its zero value is empty, and it must be closed.
type entrySpool struct{ store spool.Store }

func (s *entrySpool) put(entry events.Entry) (spool.Ref, error) {
	// It is out of date in a later pass.
	entry.Tracking = nil
	return s.store.Put(entry.Append(nil))
}

func (s *entrySpool) get(ref spool.Ref) (events.Entry, error) {
	data, err := s.store.Get(ref)
	if err != nil {
		return events.Entry{}, err
	}
	return events.DecodeEntry(data)
}

// close drops the entries, and leaves the spool ready for more.
func (s *entrySpool) close() {
	s.store.Close()
	*s = entrySpool{}
}
