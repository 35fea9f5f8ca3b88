package reference

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A rule is a JSON Schema of draft 7, which is the latest that all editors know.
type rule struct {
	Dialect     string           `json:"$schema,omitzero"`
	Title       string           `json:"title,omitzero"`
	Description string           `json:"description,omitzero"`
	Ref         string           `json:"$ref,omitzero"`
	Type        []string         `json:"type,omitzero"`
	Enum        []string         `json:"enum,omitzero"`
	Pattern     string           `json:"pattern,omitzero"`
	Minimum     *int             `json:"minimum,omitzero"`
	Items       *rule            `json:"items,omitzero"`
	Required    []string         `json:"required,omitzero"`
	Properties  map[string]*rule `json:"properties,omitzero"`
	Patterns    map[string]*rule `json:"patternProperties,omitzero"`
	// Others is false or a *rule.
	Others      any              `json:"additionalProperties,omitzero"`
	AnyOf       []*rule          `json:"anyOf,omitzero"`
	OneOf       []*rule          `json:"oneOf,omitzero"`
	Not         *rule            `json:"not,omitzero"`
	Definitions map[string]*rule `json:"definitions,omitzero"`
}

const (
	// variable lets any typed value be written with ${NAME}.
	variable  = `|\$\{\w+(:-[^}]*)?\}`
	durations = `^(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+$`
	digits    = `^[0-9]+$`
)

// Schema gives the JSON Schema of jetferry.yaml.
func Schema(registry definition.Registry) []byte {
	groups := describe(registry).groups
	root := groups[0].rule()
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "jetferry.yaml"
	root.Patterns = map[string]*rule{"^x-": {Description: "Free for YAML anchors."}}
	root.Definitions = map[string]*rule{}
	for _, g := range groups[1:] {
		root.Definitions[g.name] = g.rule()
	}
	// Only strings, lists and maps are in it, which always encode.
	data, _ := json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(data, '\n')
}

func typed(types ...string) *rule { return &rule{Type: types} }

func (g *group) rule() *rule {
	r := &rule{Type: []string{"object"}, Properties: map[string]*rule{}, Others: false}
	for _, s := range g.settings {
		r.Properties[s.key] = s.rule()
		if s.required {
			r.Required = append(r.Required, s.key)
		}
	}
	for _, key := range g.choices {
		r.OneOf = append(r.OneOf, &rule{Required: []string{key}, Properties: map[string]*rule{key: {Not: typed("null")}}})
	}
	return r
}

func (s setting) rule() *rule {
	r := new(s.schema) // A copy, since settings share forms.
	if len(s.enum) > 0 {
		pattern := variable[1:]
		if all := strings.Join(s.enum, "|"); all == strings.ToUpper(all) && all != strings.ToLower(all) {
			// HTTP methods may be in lower case.
			pattern = "^(" + strings.ToLower(all) + ")$" + variable
		}
		r = &rule{AnyOf: []*rule{{Enum: s.enum}, {Type: []string{"string"}, Pattern: pattern}}}
	}
	if r.Ref != "" {
		// Draft 7 ignores whatever stands beside $ref.
		r = &rule{AnyOf: []*rule{r}}
	}
	// A null takes back what << merged in.
	if !s.required && r.AnyOf != nil {
		r.AnyOf = append(r.AnyOf, typed("null"))
	} else if !s.required {
		r.Type = append(r.Type, "null")
	}
	r.Description = s.meaning()
	if s.fallback != "" {
		r.Description += " Default: " + s.fallback + "."
	}
	return r
}

// A form is how a value is written: in words for the manual, and as a rule for editors.
type form struct {
	notation string
	schema   rule
}

var (
	// A scalar keeps its text, so YAML's numbers and booleans are text too.
	text    = form{"text", *typed("string", "number", "boolean")}
	boolean = form{"true or false", rule{Type: []string{"boolean", "string"}, Pattern: "^(true|false)$" + variable}}
)

var forms = map[reflect.Type]form{
	reflect.TypeFor[mapping.Expr]():       {"jq", text.schema},
	reflect.TypeFor[time.Duration]():      {"duration", rule{Type: []string{"string"}, Pattern: durations + variable}},
	reflect.TypeFor[item.Object]():        {"names with any values", *typed("object")},
	reflect.TypeFor[connector.Rate]():     {"rate", rule{Type: []string{"string"}, Pattern: `^ *[0-9]+ */ *[smh] *$` + variable}},
	reflect.TypeFor[definition.Overlap](): {"duration or whole number", wholeNumber(durations + "|" + digits)},
	reflect.TypeFor[definition.Schema]():  {"JSON Schema, or its file", *typed("object", "string")},
}

func wholeNumber(pattern string) rule {
	return rule{Type: []string{"integer", "string"}, Minimum: new(int), Pattern: pattern + variable}
}

// A described setting has several forms. It gives them for the manual, and as a JSON Schema.
type described interface {
	Form() (notation, schema string)
}

// formOf follows the decoder, which has refused any type that has no form. path is where the type occurs.
func (m *model) formOf(t reflect.Type, path string) form {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if f, ok := forms[t]; ok {
		return f
	}
	kind := t.Kind()
	switch value := reflect.New(t).Interface().(type) {
	case *definition.Destinations, *definition.Joins:
		kind = reflect.Map
	case described:
		return customForm(value)
	case encoding.TextUnmarshaler:
		return text
	}
	switch zero := reflect.Zero(t); {
	case zero.CanInt(), zero.CanUint():
		return form{"whole number", wholeNumber(digits)}
	case zero.CanFloat():
		return form{"number", *typed("number", "string")}
	case kind == reflect.Bool:
		return boolean
	case kind == reflect.Interface:
		return form{"any value", *typed("object", "array", "string", "number", "boolean")}
	case kind == reflect.Struct:
		return m.groupOf(t, path).form()
	case kind == reflect.Map:
		element := m.formOf(t.Elem(), path+".NAME")
		return form{"names, each with " + element.notation, rule{Type: []string{"object"}, Others: &element.schema}}
	case kind == reflect.Slice:
		// A single value counts as a list of one.
		element := m.formOf(t.Elem(), path+".NAME").schema
		return form{"list", rule{Type: append([]string{"array"}, element.Type...), Items: &element}}
	}
	return text
}

func customForm(value described) form {
	notation, schema := value.Form()
	var r rule
	if err := json.Unmarshal([]byte(schema), &r); err != nil {
		panic(fmt.Sprintf("the schema of %T: %v", value, err))
	}
	if r.Pattern != "" {
		r.Pattern += variable
	}
	return form{notation, r}
}

// form refers to the group's own place in the manual and in the schema.
func (g *group) form() form {
	label, r := "settings", rule{Ref: "#/definitions/" + g.name}
	if g.shorthand != "" {
		label, r = g.shorthand+", or settings", rule{AnyOf: []*rule{typed("string"), new(r)}}
	}
	return form{fmt.Sprintf("[%s](#%s)", label, strings.ToLower(strings.ReplaceAll(g.heading, ".", ""))), r}
}
