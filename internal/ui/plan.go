package ui

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

// shownChanges is how many example changes a plan has for each migration.
const shownChanges = 3

func brief(value jsontext.Value) string { return item.Shorten(string(value), 200) }

// A planPart is what a rollback would do to one migration.
type planPart struct {
	Name    string         `json:"name"`
	Counts  []countView    `json:"counts"`
	Changes []changeView   `json:"changes"`
	Causes  []plannedCause `json:"causes"`
	// Unchecked says what a plan cannot know.
	Unchecked []string `json:"unchecked"`
}

// A changeView holds users' values as JSON text, which is empty where a field is absent.
type changeView struct {
	Action      string        `json:"action"`
	Destination string        `json:"destination"`
	Key         string        `json:"key"`
	Item        string        `json:"item"`
	Record      string        `json:"record,omitzero"`
	Fields      []fieldChange `json:"fields"`
}

type fieldChange struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
}

type plannedCause struct {
	Category item.Category `json:"category"`
	Message  string        `json:"message"`
	Item     string        `json:"item,omitzero"`
	Count    int           `json:"count"`
}

func partOf(r engine.Result) planPart {
	part := planPart{Name: r.Name, Counts: viewOfCounts(r), Unchecked: r.Plan.Unchecked}
	for _, c := range r.Plan.Changes {
		change := changeView{Action: c.Action, Destination: c.Destination, Key: brief(c.Key), Item: c.Identity.String()}
		if len(c.Diff) == 0 {
			change.Record = brief(c.Record)
		}
		for _, field := range c.Diff {
			change.Fields = append(change.Fields, fieldChange{field.Name, brief(field.From), brief(field.To)})
		}
		part.Changes = append(part.Changes, change)
	}
	for _, c := range r.Causes {
		part.Causes = append(part.Causes, plannedCause{c.Category, c.Message, c.Item, c.Count})
	}
	return part
}
