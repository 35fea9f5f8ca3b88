// Package reference describes jetferry.yaml to editors and to readers. All that it says comes
// from the settings structs of the definition and its connectors, by the tags that package connector lists.
package reference

import (
	"encoding"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A form is how a value is written. Its text is for readers.
type form string

const (
	text     form = "text"
	jq       form = "jq"
	number   form = "whole number"
	boolean  form = "true or false"
	duration form = "duration"
	rate     form = "rate"
	overlap  form = "duration or whole number"
	schema   form = "JSON Schema, or its file"
	values   form = "names with any values"
	list     form = "list"
	named    form = "names"
	settings form = "settings"
	fraction form = "number"
	anything form = "any value"
	// A custom form is described by its type.
	custom form = "custom"
)

var forms = map[reflect.Type]form{
	reflect.TypeFor[mapping.Expr]():            jq,
	reflect.TypeFor[time.Duration]():           duration,
	reflect.TypeFor[item.Object]():             values,
	reflect.TypeFor[connector.Rate]():          rate,
	reflect.TypeFor[definition.Overlap]():      overlap,
	reflect.TypeFor[definition.Schema]():       schema,
	reflect.TypeFor[definition.Destinations](): named,
	reflect.TypeFor[definition.Joins]():        named,
}

// A described setting has several forms. It gives them for the manual, and as a JSON Schema.
type described interface {
	Form() (notation, schema string)
}

// formOf follows the decoder, which has refused any type that has no form.
func formOf(t reflect.Type) form {
	if f, ok := forms[t]; ok {
		return f
	}
	switch reflect.New(t).Interface().(type) {
	case described:
		return custom
	case encoding.TextUnmarshaler:
		return text
	}
	switch v := reflect.Zero(t); {
	case v.CanInt(), v.CanUint():
		return number
	case v.CanFloat():
		return fraction
	}
	return map[reflect.Kind]form{
		reflect.String: text, reflect.Bool: boolean, reflect.Slice: list, reflect.Map: named, reflect.Struct: settings, reflect.Interface: anything,
	}[t.Kind()]
}

// A shape is a form with what it holds: an element for list and named, else perhaps a group.
type shape struct {
	form    form
	element *shape
	group   *group
	custom  described
}

// A group is one settings struct.
type group struct {
	typ  reflect.Type
	name string
	// shorthand names the one value that may stand for all the settings, if there is one.
	shorthand string
	// path is the first place at which it occurs.
	path     string
	settings []setting
}

type setting struct {
	shape
	key, doc, variables string
	// fallback is the default. It is YAML if literal, and else words.
	fallback                  string
	literal, required, choice bool
	enum                      []string
}

// A model lists the groups, each before those that it holds.
type model struct {
	registry definition.Registry
	groups   []*group
}

func describe(registry definition.Registry) *model {
	m := &model{registry: registry}
	m.groupOf(reflect.TypeFor[definition.Document](), "")
	return m
}

func (m *model) shapeOf(t reflect.Type, path string) shape {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch f := formOf(t); f {
	case list, named:
		element := m.shapeOf(t.Elem(), path+".NAME")
		return shape{form: f, element: &element}
	case settings:
		return shape{form: f, group: m.groupOf(t, path)}
	case custom:
		return shape{form: f, custom: reflect.New(t).Interface().(described)}
	default:
		return shape{form: f}
	}
}

// nameOf gives a group's name in the schema. Packages may share a name, and a struct may have none.
func (m *model) nameOf(t reflect.Type) string {
	name := nonWord.ReplaceAllString(path.Base(t.PkgPath())+"."+t.Name(), "")
	if slices.ContainsFunc(m.groups, func(g *group) bool { return g.name == name }) {
		return fmt.Sprint(name, len(m.groups))
	}
	return name
}

var nonWord = regexp.MustCompile(`[^\w.]`)

func (m *model) groupOf(t reflect.Type, path string) *group {
	for _, g := range m.groups {
		if g.typ == t {
			return g
		}
	}
	g := &group{typ: t, name: m.nameOf(t), path: strings.TrimPrefix(path, ".")}
	m.groups = append(m.groups, g)
	for _, field := range m.registry.Keys(t) {
		tag := field.Tag
		s := setting{key: definition.KeyOf(field), doc: backticks.Replace(tag.Get("doc")), enum: strings.Fields(tag.Get("enum")), variables: tag.Get("jq")}
		g.shorthand += tag.Get("shorthand")
		_, s.required = tag.Lookup("required")
		_, s.choice = tag.Lookup("choice")
		fallback, inWords := strings.CutPrefix(backticks.Replace(tag.Get("default")), "~")
		s.fallback, s.literal = fallback, fallback != "" && !inWords
		s.shape = m.shapeOf(field.Type, path+"."+s.key)
		if s.form == boolean && s.fallback == "" {
			s.fallback, s.literal = "false", true
		}
		g.settings = append(g.settings, s)
	}
	return g
}

// backticks puts in what a struct tag cannot hold.
var backticks = strings.NewReplacer("<", "`", ">", "`")

// meaning is the description, with the variables that jq can read there.
func (s setting) meaning() string {
	if s.variables == "" {
		return s.doc
	}
	return s.doc + " Variables: `$" + strings.ReplaceAll(s.variables, ",", "`, `$") + "`."
}

// choices lists the keys of which exactly one must be there.
func (g *group) choices() (keys []string) {
	for _, s := range g.settings {
		if s.choice {
			keys = append(keys, s.key)
		}
	}
	return keys
}
