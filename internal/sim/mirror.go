package sim

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

const mirrorName = "mirror"

// A mirror is a second destination, whose records point to their items' records at the first. Nobody else writes it, and it has no outages.
type mirror struct{ api api }

func (mirror) Traits() connector.Traits {
	return connector.Traits{Key: []string{"key"}, Address: mirrorName, Concurrency: 1, Literal: true}
}

func (mirror) Close() error { return nil }

func (m mirror) Canonical(ctx context.Context, keys []item.Object) ([]connector.Name, error) {
	return m.api.Canonical(ctx, keys)
}

func mirrorKey(request connector.Request) string { return request.Key["key"].(string) }

func (m mirror) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return m.api.serve(ctx, "read", requests, func(request connector.Request, _ string) connector.Result {
		return connector.Result{Done: true, Record: maps.Clone(m.api.mirrored[mirrorKey(request)])}
	})
}

func (m mirror) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return m.api.serve(ctx, "write", requests, func(request connector.Request, _ string) connector.Result {
		if request.Record["of"] == nil && !request.Restore {
			m.api.store.breach(ruleSent, "", "item %s is written to the mirror without its own key", request.Item)
		}
		record := item.Object{"key": mirrorKey(request), "of": request.Record["of"]}
		m.api.mirrored[mirrorKey(request)] = record
		return connector.Result{Done: true, Record: maps.Clone(record)}
	})
}

func (m mirror) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return m.api.serve(ctx, "delete", requests, func(request connector.Request, _ string) connector.Result {
		delete(m.api.mirrored, mirrorKey(request))
		return connector.Result{Done: true}
	})
}

// checkMirror demands that the mirror's records are tracked, and that after exit 0 of a whole run each item has the right one.
func (w *world) checkMirror(c endedCommand) error {
	for _, key := range slices.Sorted(maps.Keys(w.mirrored)) {
		tracks := func(t *tracking.Item) bool {
			return t.Identity == identity(atoi(key)) && slices.ContainsFunc(t.Held(), func(r *tracking.Record) bool { return r.Destination == mirrorName })
		}
		if !slices.ContainsFunc(w.tracking.items, tracks) {
			return violated(ruleUndo, nil, "jetferry made the mirror's record %s, and does not track it", key)
		}
	}
	if !w.traits.has("mirrored") || c.Verb != "run" || !whole(c.Step) || c.exit != exitOK {
		return nil
	}
	for _, id := range w.source.ids() {
		got := w.mirrored[w.source[id]["id"].(string)]["of"]
		if want := w.pointerTo(id, got); got == nil || got != want {
			return violated(ruleMapped, w.rowWithException(), "item %d has %v at the mirror, and should have %v", id, got, want)
		}
	}
	return nil
}

// pointerTo gives the key and the name of an item's record, as the destination stores them. Where others have
// changed either, a run need not have seen that, and that part is taken from what the referrer has.
func (w *world) pointerTo(id int, has any) any {
	held := w.tracking.of(identity(id))
	if len(held) != 1 {
		return nil
	}
	text, _ := has.(string)
	key, name, _ := strings.Cut(text, "/")
	if r := w.store.rows[held[0].key]; r != nil && !r.renamed && w.store.gone[identity(id)] == nil {
		name, _ = r.fields["name"].(string)
	}
	if w.store.normal("key", key) != held[0].key {
		key = held[0].key
	}
	return key + "/" + name
}
