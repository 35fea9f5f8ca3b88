package events

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

// A storedBatch is a batch as its message holds it.
type storedBatch struct {
	V       format.Version `json:"v"`
	Entries []Entry        `json:"items"`
}

// sameTypes stands in a storedBatch for the types of the entry before, which are nearly always the same.
const sameTypes item.Types = "="

func encodeBatch(entries []Entry) ([]byte, error) {
	stored := storedBatch{Entries: slices.Clone(entries)}
	for i := 1; i < len(entries); i++ {
		if entries[i].Types != "" && entries[i].Types == entries[i-1].Types {
			stored.Entries[i].Types = sameTypes
		}
	}
	// Payloads were checked when they were read, and need not be spelt anew.
	return json.Marshal(&stored, jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))
}

// expandTypes gives each entry its own types again.
func (b *storedBatch) expandTypes() {
	for i := 1; i < len(b.Entries); i++ {
		if b.Entries[i].Types == sameTypes {
			b.Entries[i].Types = b.Entries[i-1].Types
		}
	}
}
