package reference

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/definition"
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
	for _, key := range g.choices() {
		r.OneOf = append(r.OneOf, &rule{Required: []string{key}, Properties: map[string]*rule{key: {Not: typed("null")}}})
	}
	return r
}

func (s setting) rule() *rule {
	r := s.shape.rule()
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
		r.Description += " Default: " + s.fallbackText() + "."
	}
	return r
}

func (s shape) rule() *rule {
	switch s.form {
	case number:
		return &rule{Type: []string{"integer", "string"}, Minimum: new(int), Pattern: digits + variable}
	case boolean:
		return &rule{Type: []string{"boolean", "string"}, Pattern: "^(true|false)$" + variable}
	case duration:
		return &rule{Type: []string{"string"}, Pattern: durations + variable}
	case overlap:
		return &rule{Type: []string{"integer", "string"}, Minimum: new(int), Pattern: durations + "|" + digits + variable}
	case rate:
		return &rule{Type: []string{"string"}, Pattern: `^ *[0-9]+ */ *[smh] *$` + variable}
	case schema:
		return typed("object", "string")
	case values:
		return typed("object")
	case fraction:
		return typed("number", "string")
	case anything:
		return typed("object", "array", "string", "number", "boolean")
	case custom:
		r := new(rule)
		_, text := s.custom.Form()
		if err := json.Unmarshal([]byte(text), r); err != nil {
			panic(fmt.Sprintf("the schema of %T: %v", s.custom, err))
		}
		if r.Pattern != "" {
			r.Pattern += variable
		}
		return r
	case settings:
		r := &rule{Ref: "#/definitions/" + s.group.name}
		if s.group.shorthand != "" {
			return &rule{AnyOf: []*rule{typed("string"), r}}
		}
		return r
	case list:
		// A single value counts as a list of one.
		element := s.element.rule()
		return &rule{Type: append([]string{"array"}, element.Type...), Items: element}
	case named:
		return &rule{Type: []string{"object"}, Others: s.element.rule()}
	default:
		// A scalar keeps its text, so YAML's numbers and booleans are text too.
		return typed("string", "number", "boolean")
	}
}
