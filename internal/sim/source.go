package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// A source holds items by their id.
type source map[int]item.Object

func identity(id int) item.Identity { return item.Identity(strconv.Quote(strconv.Itoa(id))) }

// add gives an item. A new one has values that no other new one has.
func (s source) add(id int) item.Object {
	if s[id] == nil {
		n := strconv.Itoa(id)
		s[id] = item.Object{"id": n, "key": "k" + n, "name": "Name" + n, "mail": "m" + n}
	}
	return s[id]
}

// set changes the fields that a step names. An empty value drops the field.
func (s source) set(step Step) {
	fields := s.add(atoi(step.Args[0]))
	for _, option := range step.Options {
		switch name, value, _ := strings.Cut(option, "="); {
		case value == "":
			delete(fields, name)
		case value == "null":
			fields[name] = nil
		case name == "tags":
			var tags []any
			for tag := range strings.SplitSeq(value, ",") {
				tags = append(tags, tag)
			}
			fields[name] = tags
		default:
			fields[name] = strings.ReplaceAll(value, "_", " ")
		}
	}
}

func (s source) swap(a, b int, field string) {
	if s[a] != nil && s[b] != nil {
		s[a][field], s[b][field] = s[b][field], s[a][field]
	}
}

// respell changes the case of an item's key.
func (s source) respell(id int) {
	key, _ := s[id]["key"].(string)
	if upper := strings.ToUpper(key); upper != key {
		s[id]["key"] = upper
	} else if key != "" {
		s[id]["key"] = strings.ToLower(key)
	}
}

func (s source) ids() []int { return slices.Sorted(maps.Keys(s)) }

// parentOf gives the item to which one refers, or 0 if the source has none such.
func (s source) parentOf(id int) int {
	text, _ := s[id]["parent"].(string)
	if s[atoi(text)] == nil {
		return 0
	}
	return atoi(text)
}

// build takes the place of the source connector.
func (w *world) build(*definition.Migration, sources.Scope) (sources.Reader, error) {
	s, refers := w.source, w.traits.has("refers")
	return sources.ReaderFunc(func(_ context.Context, emit func(connector.Row) error) error {
		for i, id := range s.ids() {
			fields := maps.Clone(s[id])
			if refers {
				fields["parent"] = s.parentOf(id)
			}
			data, err := item.Encode(fields)
			if err == nil {
				err = emit(sources.JSONRow(data, connector.Position{Name: "source", Index: i + 1}))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}), nil
}

// mappings are what the options of a `map` step add to the mapping.
var mappings = map[string]string{
	"no-note": `del(.note)`,
	"no-tags": `del(.tags)`,
	"rename":  `.name = "The " + .mail`,
	"shift":   `.key |= .[:1] + (.[1:] | tonumber + 1 | tostring)`,
}

// pointer is the jq that shows what `stored` gives for an item, as world.pointerTo does.
const pointer = `(stored("sim.model"; %s) | if . then "\(.key)/\(.name)" end)`

// traitMappings are what traits add to the mapping.
var traitMappings = map[string]string{
	"create-only": `.secret //= "s" + .id`,
	"refers":      ".parent = " + fmt.Sprintf(pointer, "if .parent > 0 then .parent else null end"),
	"uploads":     `.file = "f" + .id`,
}

// define writes the definition. Its connectors are built and never used.
func define(traits, mapping Step) (*definition.Migration, error) {
	var jq []string
	for _, trait := range slices.Sorted(maps.Keys(traitMappings)) {
		if traits.has(trait) {
			jq = append(jq, traitMappings[trait])
		}
	}
	jq = append(jq, "del(.id, .group)")
	for _, option := range mapping.Options {
		jq = append(jq, mappings[option])
	}
	if traits.has("assigns") {
		jq = append(jq, "del(.key)")
	}
	settings := []string{fmt.Sprintf("map: '%s'", strings.Join(jq, " | ")), "key: [key]", fmt.Sprint("owned: ", traits.has("owned"))}
	if size := traits.number("batch"); size > 0 {
		// A batch holds what the rate allows in two seconds. The model itself keeps to no rate.
		settings = append(settings, fmt.Sprintf("rate: %d/m", 30*size))
	}
	if traits.has("existing") {
		settings = append(settings, "existing: "+traits.value("existing"))
	}
	if traits.has("create-only") {
		settings = append(settings, "create_only: ["+createOnlyField+"]")
	}
	if traits.has("refers", "mirrored") {
		settings = append(settings, "remember: [name]")
	}
	api := `url: "http://127.0.0.1/records/{key}"`
	if traits.has("assigns") {
		api += ", create: {method: POST}"
	}
	if traits.has("assigns") && traits.has("matches") {
		api += `, find: {url: "http://127.0.0.1/records?mail={mail}"}`
		settings = append(settings, "match: [mail]")
	}
	if traits.Verb == "api" {
		settings = append(settings, "http: {"+api+"}")
	} else {
		settings = append(settings, fmt.Sprintf(`sql: {url: "sqlite:unused", table: records, generated: %t}`, traits.has("assigns")))
	}
	destinations := "model: {" + strings.Join(settings, ", ") + "}"
	if traits.has("mirrored") {
		destinations += fmt.Sprintf(`, %s: {map: '{key: .id, of: %s}', http: {url: "http://127.0.0.1/mirror/{key}"}}`, mirrorName, fmt.Sprintf(pointer, ".id"))
	}
	text := fmt.Sprintf("migrations: {sim: {source: {file: {path: unused.json}}, identity: .id, ordered: '%s', destinations: {%s}}}", orderedBy(traits), destinations)
	file, err := connectors.BuiltIn().Parse("jetferry.yaml", []byte(text), func(string) (string, bool) { return "", false })
	if err != nil {
		return nil, err
	}
	file.Migrations[0].Destinations[0].Info.NamesExisting = traits.has("names")
	return file.Migrations[0], nil
}
