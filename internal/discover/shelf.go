package discover

import (
	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/spool"
)

func shelve(shelf *spool.Store, entry events.Entry) (spool.Ref, error) {
	data, err := json.Marshal(entry)
	if err != nil {
		return spool.Ref{}, err
	}
	return shelf.Put(data)
}

func unshelve(shelf *spool.Store, place spool.Ref) (entry events.Entry, err error) {
	data, err := shelf.Get(place)
	if err == nil {
		err = json.Unmarshal(data, &entry)
	}
	return entry, err
}
