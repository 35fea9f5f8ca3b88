// Package reference describes jetferry.yaml to editors and to readers. All that it says comes
// from the settings structs of the definition and its connectors, by the tags that package connector lists.
//
// Start at Manual and Schema. model.formOf says how each type is written.
package reference

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/definition"
)

// A group is one settings struct.
type group struct {
	typ  reflect.Type
	name string
	// heading is the first place at which it occurs.
	heading string
	// shorthand names the one value that may stand for all the settings, if there is one.
	shorthand string
	settings  []setting
	// choices lists the keys of which exactly one must be there.
	choices []string
}

type setting struct {
	form
	key, doc, variables string
	// fallback is the default, as Markdown.
	fallback string
	required bool
	enum     []string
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
	heading := strings.TrimPrefix(strings.TrimPrefix(path, "."), "migrations.NAME.")
	g := &group{typ: t, name: m.nameOf(t), heading: cmp.Or(heading, "Top level")}
	m.groups = append(m.groups, g)
	fields := m.registry.Keys(t)
	// The shorthand comes first, since a group may hold itself.
	for _, field := range fields {
		g.shorthand += field.Tag.Get("shorthand")
	}
	for _, field := range fields {
		tag := field.Tag
		s := setting{key: definition.KeyOf(field), doc: backticks.Replace(tag.Get("doc")), enum: strings.Fields(tag.Get("enum")), variables: tag.Get("jq")}
		s.form = m.formOf(field.Type, path+"."+s.key)
		_, s.required = tag.Lookup("required")
		if _, choice := tag.Lookup("choice"); choice {
			g.choices = append(g.choices, s.key)
		}
		switch fallback, inWords := strings.CutPrefix(backticks.Replace(tag.Get("default")), "~"); {
		case fallback == "" && s.notation == boolean.notation:
			s.fallback = "`false`"
		case fallback == "" || inWords:
			s.fallback = fallback
		default:
			s.fallback = "`" + fallback + "`"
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

//go:embed preamble.md
var preamble string

// Manual gives the reference of every setting, as Markdown.
func Manual(registry definition.Registry) []byte {
	page := []byte(preamble)
	for _, g := range describe(registry).groups {
		page = fmt.Appendf(page, "\n## %s\n\n", g.heading)
		if g.choices != nil {
			page = fmt.Appendf(page, "It needs exactly one of %s.\n\n", codes(g.choices))
		}
		page = append(page, "| key | value | default | meaning |\n| --- | --- | --- | --- |\n"...)
		for _, s := range g.settings {
			cells := []string{"`" + s.key + "`", cmp.Or(codes(s.enum), s.notation), s.fallback, s.meaning()}
			if s.required {
				cells[2] = "required"
			}
			for _, cell := range cells {
				page = fmt.Appendf(page, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
			}
			page = append(page, "|\n"...)
		}
	}
	return page
}

func codes(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}
