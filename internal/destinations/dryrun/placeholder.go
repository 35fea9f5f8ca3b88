package dryrun

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// A stand-in takes the place of a key that is yet to be assigned. It is a number that no
// real key has, so that it passes through what mappings usually do to a key.
const standInPrefix = "-9081726354"

var standIns = regexp.MustCompile(standInPrefix + `\d{8}`)

// Assigned is how a stand-in is shown.
const Assigned = "(to be assigned)"

// assign gives the key of a new record. An API's keys are taken for strings.
func (d *double) assign(record item.Object) item.Object {
	d.stage.mu.Lock()
	d.stage.assigned++
	text := fmt.Sprintf("%s%08d", standInPrefix, d.stage.assigned)
	d.stage.mu.Unlock()
	key := item.Object{}
	for _, name := range d.real.Key {
		switch {
		case record[name] != nil:
			key[name] = record[name]
		case d.settings.Info.Typed:
			key[name] = json.Number(text)
		default:
			key[name] = text
		}
	}
	return key
}

func isStandIn(v any) bool {
	text, _ := item.Text(v)
	return strings.Contains(text, standInPrefix)
}

func standsIn(fields item.Object) bool {
	for _, v := range fields {
		if isStandIn(v) {
			return true
		}
	}
	return false
}

// shown gives a value with its stand-ins in words.
func shown(v any) any {
	switch v := v.(type) {
	case item.Object:
		out := make(item.Object, len(v))
		for name, field := range v {
			out[name] = shown(field)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, element := range v {
			out[i] = shown(element)
		}
		return out
	}
	if text, _ := item.Text(v); isStandIn(v) {
		return standIns.ReplaceAllLiteralString(text, Assigned)
	}
	return v
}
