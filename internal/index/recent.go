package index

import "github.com/jetferry/jetferry/internal/tracking"

const maxRecentBytes = 16 << 20

// recentEntries holds the entries that were looked up and have not been replaced since. A follower asks for each
// three times: to compare it, to queue it, and to count it out. A nil value holds nothing.
type recentEntries struct {
	byToken map[string]tracking.Entry
	bytes   int
}

func (r *recentEntries) get(token string) tracking.Entry {
	if r == nil {
		return nil
	}
	return r.byToken[token]
}

func (r *recentEntries) put(token string, entry tracking.Entry) {
	if r == nil || entry == nil {
		return
	}
	if r.byToken == nil || r.bytes > maxRecentBytes {
		r.clear()
	}
	r.byToken[token], r.bytes = entry, r.bytes+len(entry)
}

func (r *recentEntries) drop(token string) {
	if r != nil {
		r.bytes -= len(r.byToken[token])
		delete(r.byToken, token)
	}
}

func (r *recentEntries) clear() {
	if r != nil {
		*r = recentEntries{byToken: map[string]tracking.Entry{}}
	}
}
