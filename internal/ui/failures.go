package ui

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

const pageSize = 50

type causeView struct {
	ID       item.Hash     `json:"id"`
	Category item.Category `json:"category"`
	Message  string        `json:"message"`
	Remedy   engine.Remedy `json:"remedy"`
	Count    int           `json:"count"`
	Examples []reference   `json:"examples"`
}

func viewOfCause(g *engine.FailureGroup) causeView {
	v := causeView{ID: g.ID, Category: g.Category, Message: g.Message, Remedy: g.Remedy, Count: g.Count}
	for _, example := range g.Examples {
		v.Examples = append(v.Examples, referenceTo(example))
	}
	return v
}

// A causePage is some of a cause's items. Next and Previous are what to skip for the pages beside it.
type causePage struct {
	Items    []failedView `json:"items"`
	Next     *int         `json:"next,omitzero"`
	Previous *int         `json:"previous,omitzero"`
}

type failedView struct {
	Item    reference `json:"item"`
	Message string    `json:"message"`
}

func listCause(r *http.Request, m *migration) (page causePage, _ error) {
	var id item.Hash
	skip, err := strconv.Atoi(r.FormValue("skip"))
	if err != nil || skip < 0 || id.UnmarshalText([]byte(r.FormValue("id"))) != nil {
		return page, httpError{http.StatusBadRequest, errors.New("give the id of a cause, and how many of its items to skip")}
	}
	items, more, err := engine.FailedItems(r.Context(), m.Migration, id, skip, pageSize)
	for _, failed := range items {
		page.Items = append(page.Items, failedView{referenceTo(failed), failed.Message})
	}
	if more {
		page.Next = new(skip + pageSize)
	}
	if skip > 0 {
		page.Previous = new(max(skip-pageSize, 0))
	}
	return page, err
}
