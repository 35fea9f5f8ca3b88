package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

const maxPayload = 64 << 10

// A reference leads to an item by its identity as one would type it, or to a failed row.
type reference struct {
	ID  unredacted `json:"id,omitzero"`
	Row int        `json:"row,omitzero"`
}

func referenceTo(t *tracking.Item) reference {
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
}

type failureView struct {
	item.Failure
	Remedy  string `json:"remedy"`
	Run     int    `json:"run,omitzero"`
	Payload string `json:"payload,omitzero"`
}

func showItem(r *http.Request, m *migration) (v itemView, err error) {
	t, err := requestedItem(r)
	if err != nil {
		return v, err
	}
	run, err := m.Store.Run(r.Context())
	if err == nil {
		err = m.load(r.Context(), &t)
	}
	if err != nil {
		return v, err
	}
	v.State = t.State
	if t.State == "" {
		return v, httpError{http.StatusNotFound, errors.New("this item is not tracked")}
	}
	for _, record := range t.Held() {
		v.Records = append(v.Records, m.viewOfRecord(r.Context(), run.State, record))
	}
	if t.Error == nil {
		return v, nil
	}
	v.Failure = &failureView{Failure: t.Error.Failure, Remedy: remedy(m, t.Error)}
	if t.Error.Seq == 0 {
		return v, nil
	}
	message, err := m.Failed.Get(r.Context(), t.Error.Category, t.Token(), t.Error.Seq)
	if message != nil {
		_ = message.Payload.Indent(jsontext.WithIndent("  ")) // What cannot be indented is shown as it is.
		v.Failure.Run, v.Failure.Payload = message.Run, item.Shorten(string(message.Payload), maxPayload)
	}
	return v, err
}
