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
	ID  handle `json:"id,omitzero"`
	Row int    `json:"row,omitzero"`
}

func referenceTo(t *tracking.Item) reference {
	if t.Row > 0 {
		return reference{Row: t.Row}
	}
	v, _ := item.Decode([]byte(t.Identity)) // An identity is JSON.
	if plain, ok := v.(string); ok {
		if id, _ := item.ParseIdentity(plain); id == t.Identity {
			return reference{ID: handle(plain)}
		}
	}
	return reference{ID: handle(t.Identity)}
}

// sought reads the item or row that a request names.
func sought(r *http.Request) (t tracking.Item, err error) {
	if t.Row, _ = strconv.Atoi(r.FormValue("row")); t.Row > 0 {
		return t, nil
	}
	if t.Identity, err = item.ParseIdentity(r.FormValue("id")); err != nil {
		return t, refusal{http.StatusBadRequest, err}
	}
	return t, nil
}

// load fills in tracking, whose state stays empty if there is none.
func (m *migration) load(ctx context.Context, t *tracking.Item) error {
	if t.Row > 0 {
		return m.Store.Get(ctx, t)
	}
	found, err := m.Lookup(ctx, t.Identity)
	if len(found) > 0 {
		*t = *found[0]
	}
	return err
}

type match struct {
	Migration handle         `json:"migration"`
	State     tracking.State `json:"state"`
}

// search lists the migrations that track an identity.
func (d *Dashboard) search(r *http.Request) (matches []match, err error) {
	wanted, err := sought(r)
	if err != nil {
		return nil, err
	}
	for _, m := range d.migrations {
		t := wanted
		if err := m.load(r.Context(), &t); err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
		if t.State != "" {
			matches = append(matches, match{handle(m.Name), t.State})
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

func (d *Dashboard) item(r *http.Request, m *migration) (v itemView, err error) {
	t, err := sought(r)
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
	if v.State = t.State; t.State == "" {
		return v, refusal{http.StatusNotFound, errors.New("this item is not tracked")}
	}
	for _, record := range t.Held() {
		v.Records = append(v.Records, m.viewOfRecord(r.Context(), run.State, record))
	}
	if t.Error == nil {
		return v, nil
	}
	v.Failure = &failureView{Failure: t.Error.Failure, Remedy: d.remedy(run, m, t.Error)}
	if t.Error.Seq == 0 {
		return v, nil
	}
	message, err := m.Failed.Get(r.Context(), m.Failed.Subject(t.Error.Category, t.Token()), t.Error.Seq)
	if message != nil {
		_ = message.Payload.Indent(jsontext.WithIndent("  ")) // What cannot be indented is shown as it is.
		v.Failure.Run, v.Failure.Payload = message.Run, item.Shorten(string(message.Payload), maxPayload)
	}
	return v, err
}
