package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

const maxPayload = 64 << 10

// A reference leads to an item by its identity as one would type it, or to a failed row.
type reference struct {
	ID  unredacted `json:"id,omitzero"`
	Row int        `json:"row,omitzero"`
}

func referenceTo(t engine.FailedItem) reference {
	if t.Row > 0 {
		return reference{Row: t.Row}
	}
	v, _ := item.Decode([]byte(t.Identity)) // An identity is JSON.
	if plain, ok := v.(string); ok {
		if id, _ := item.ParseIdentity(plain); id == t.Identity {
			return reference{ID: unredacted(plain)}
		}
	}
	return reference{ID: unredacted(t.Identity)}
}

// requestedItem reads the item or row that a request names.
func requestedItem(r *http.Request) (t tracking.Item, err error) {
	t.Row, _ = strconv.Atoi(r.FormValue("row"))
	if t.Row > 0 {
		return t, nil
	}
	t.Identity, err = item.ParseIdentity(r.FormValue("id"))
	if err != nil {
		return t, httpError{http.StatusBadRequest, err}
	}
	return t, nil
}

// load fills in an item's tracking. Its state stays empty if it is not tracked.
func (m *migration) load(ctx context.Context, t *tracking.Item) error {
	found, err := m.LookupTokens(ctx, t.Token())
	if len(found) > 0 {
		*t = *found[0]
	}
	return err
}

type match struct {
	Migration unredacted     `json:"migration"`
	State     tracking.State `json:"state"`
}

// search lists the migrations that track an identity.
func (d *Dashboard) search(r *http.Request) (matches []match, err error) {
	wanted, err := requestedItem(r)
	if err != nil {
		return nil, err
	}
	for _, m := range d.migrations {
		t := wanted
		if err := m.load(r.Context(), &t); err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
		if t.State != "" {
			matches = append(matches, match{unredacted(m.Name), t.State})
		}
	}
	return matches, nil
}

// An itemView holds users' values as JSON text, since a browser would round their numbers.
type itemView struct {
	State   tracking.State `json:"state"`
	Failure *failureView   `json:"failure,omitzero"`
	Records []recordView   `json:"records"`
	// SourceRead says that the item was found in the source, and SourceError why it was not.
	SourceRead  bool   `json:"source_read"`
	SourceError string `json:"source_error,omitzero"`
}

type failureView struct {
	item.Failure
	Remedy  string `json:"remedy"`
	Run     int    `json:"run,omitzero"`
	Payload string `json:"payload,omitzero"`
}

// showItem reads the source too if the request asks for that, since it may take a whole scan.
func (d *Dashboard) showItem(r *http.Request, m *migration) (v itemView, err error) {
	ctx := r.Context()
	t, err := requestedItem(r)
	if err != nil {
		return v, err
	}
	run, err := m.Store.Run(ctx)
	if err == nil {
		err = m.load(ctx, &t)
	}
	if err != nil {
		return v, err
	}
	v.State = t.State
	if t.State == "" {
		return v, httpError{http.StatusNotFound, errors.New("this item is not tracked")}
	}
	var versions []item.Typed
	if t.Error != nil {
		v.Failure, versions, err = m.readFailure(ctx, &t)
		if err != nil {
			return v, err
		}
	}
	if r.FormValue("source") != "" {
		version, err := d.options.Engine.SourceItem(ctx, m.Migration, t.Identity)
		v.SourceRead, v.SourceError = err == nil, errorText(err)
		if err == nil {
			versions = append(versions, version)
		}
	}
	for _, record := range t.Held() {
		v.Records = append(v.Records, m.viewOfRecord(record, engine.Inspect(ctx, m.Migration, run.State, record, versions)))
	}
	return v, nil
}

// readFailure also gives the item as it failed, if that is stored.
func (m *migration) readFailure(ctx context.Context, t *tracking.Item) (v *failureView, stored []item.Typed, _ error) {
	v = &failureView{Failure: t.Error.Failure, Remedy: engine.RemedyOf(m.Name, t).Text}
	if t.Error.Seq == 0 {
		return v, nil, nil
	}
	message, err := m.Failed.Get(ctx, t.Error.Category, t.Token(), t.Error.Seq)
	if message == nil {
		return v, nil, err
	}
	if value, err := item.Decode(message.Payload); err == nil {
		stored = []item.Typed{{Value: value, Types: message.Types}}
	}
	payload := message.Payload.Clone()
	_ = payload.Indent(jsontext.WithIndent("  ")) // What cannot be indented is shown as it is.
	v.Run, v.Payload = message.Run, item.Shorten(string(payload), maxPayload)
	return v, stored, err
}
