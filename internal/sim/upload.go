package sim

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// files counts how often the bytes of each file have changed at the source.
type files map[any]int

// of gives the present bytes of the file that a record names. They are their own receipt.
func (f files) of(record item.Object) string {
	return fmt.Sprint(record["file"], "v", f[record["file"]])
}

// Recheck implements connector.Rechecker.
func (a api) Recheck(_ context.Context, requests []connector.Request) (results []connector.Result, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, request := range requests {
		now := a.store.files.of(request.Record)
		results = append(results, connector.Result{Done: true, Receipt: now, Stale: now != request.Receipt})
	}
	return results, nil
}

// uploads reports whether a write brings bytes that the destination takes.
func (s *store) uploads(request connector.Request, creates bool) bool {
	return s.traits.has("uploads") && (creates || request.Upload && s.traits.value("uploads") != "once")
}

// judgeUpload demands that bytes which an item's record has already are not sent again, unless a fault left them in doubt.
func (w *world) judgeUpload(s *store, r *row, request connector.Request) {
	if request.Restore || !s.uploads(request, r == nil) || w.bytesInDoubt() {
		return
	}
	had := w.underWay.rows[request.Item]
	moves := had != nil && request.Key != nil && s.keyOf(request.Key) != had.key()
	if had != nil && !moves && had.content == s.files.of(request.Record) && (r != nil || !w.keeps()) {
		s.breach(ruleSent, had.key(), "the unchanged bytes of item %s are sent again", request.Item)
	}
}
