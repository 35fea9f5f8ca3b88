package xmlfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/mapping/usage"
)

// The fields that are neither an attribute nor a child.
const (
	textField   = "#text"
	markupField = "#xml"
)

const maxShapes = 100_000

// A shape says what the elements at one path under a row become. It depends only on the definition,
// so that it is the same in every export. Where a file does not fit, that is noted and reported.
type shape struct {
	name string
	use  *usage.Field
	// copied says that an element around it is used as a whole, so that nothing may be left out.
	copied       bool
	list, object bool
	// lists names the children that are arrays even if there are none.
	lists    []string
	children map[string]*shape

	// The first line at which an element had each form, or 0.
	repeated, asText, asObject, mixed, onlyAttributes, textBesideAttributes int
}

// shapes makes each shape when its first element comes.
type shapes struct {
	settings *Settings
	row      *shape
	// unread is the shape of what the definition does not use. Each such element takes the form that suits it.
	unread *shape
	all    []*shape
}

func newShapes(settings *Settings, use *usage.Field) *shapes {
	s := &shapes{settings: settings, unread: &shape{use: new(usage.Field)}}
	s.row = s.add(settings.Element, use, false)
	s.row.object = true
	return s
}

func isChild(field string) bool {
	return !strings.HasPrefix(field, "@") && !strings.HasPrefix(field, "#")
}

func (s *shapes) add(name string, use *usage.Field, copied bool) *shape {
	made := &shape{
		name: name, use: use, copied: copied, children: map[string]*shape{},
		list:   use.List || slices.Contains(s.settings.Lists, name),
		object: len(use.Fields) > 0 || slices.Contains(s.settings.Objects, name),
	}
	for field, child := range use.Fields {
		if isChild(field) && (child.List || slices.Contains(s.settings.Lists, field)) {
			made.lists = append(made.lists, field)
		}
	}
	s.all = append(s.all, made)
	return made
}

// under gives the shape of a child, and makes it if it is new.
func (s *shapes) under(parent *shape, name string) *shape {
	if child := parent.children[name]; child != nil {
		return child
	}
	use, copied := parent.use.Fields[name], parent.copied || parent.use.Copies(name)
	if use == nil && !copied || len(s.all) > maxShapes {
		return s.unread
	}
	parent.children[name] = s.add(name, cmp.Or(use, s.unread.use), copied)
	return parent.children[name]
}

// noteLine keeps the line of the first element that has some form.
func noteLine(first *int, e *element) {
	if *first == 0 {
		*first = e.line
	}
}

// check reports every element whose value would depend on a guess, each with its remedy.
func (s *shapes) check() error {
	if len(s.all) > maxShapes {
		return errors.New("the rows have more than the limit of 100,000 kinds of element; read only some of them in `map`")
	}
	lists, objects := slices.Clone(s.settings.Lists), slices.Clone(s.settings.Objects)
	var findings []string
	for _, sh := range s.all[1:] {
		tag, field := "<"+sh.name+">", ".["+strconv.Quote(sh.name)+"]"
		readAsText := sh.use.Whole && !sh.copied && !sh.object
		readAsOne := sh.copied || sh.object || sh.use.Whole || sh.use.Measured
		textAndObject := sh.asText > 0 && sh.asObject > 0
		switch {
		case sh.list:
		case sh.repeated > 0 && readAsOne:
			findings = append(findings, fmt.Sprintf("%s repeats in line %d, but is read as one value", tag, sh.repeated))
			lists = append(lists, sh.name)
		case sh.use.Measured:
			findings = append(findings, fmt.Sprintf("the length of %s could count elements or characters: write `[%s[]] | length` or `%[2]s[\"#text\"] | length`", tag, field))
		}
		switch {
		case sh.use.Whole && sh.object && sh.textBesideAttributes > 0 && !slices.Contains(s.settings.Objects, sh.name):
			findings = append(findings, fmt.Sprintf("%s is read both for a field and as one value, which would be an object and not its text: "+
				"read `%s[\"#text\"]`, or name it in `objects`", tag, field))
		case readAsText && (sh.mixed > 0 || textAndObject):
			findings = append(findings, fmt.Sprintf("%s holds text, and in line %d other elements: read `%s[\"#xml\"]` for its markup, or `%[3]s[\"#text\"]` for only the text", tag, sh.asObject, field))
		case readAsText && sh.onlyAttributes > 0 && sh.asText == 0 && sh.asObject == 0:
			findings = append(findings, fmt.Sprintf("%s has attributes in line %d, and never any text: read an attribute as `%s[\"@name\"]`, or the empty text as `%[3]s[\"#text\"]`", tag, sh.onlyAttributes, field))
		case sh.copied && textAndObject:
			findings = append(findings, fmt.Sprintf("%s is only text in line %d, but has attributes or children in line %d", tag, sh.asText, sh.asObject))
			objects = append(objects, sh.name)
		}
	}
	if len(findings) == 0 {
		return nil
	}
	return errors.New(strings.Join(findings[:min(len(findings), 10)], "; ") + remedy("lists", s.settings.Lists, lists, "arrays") + remedy("objects", s.settings.Objects, objects, "objects"))
}

// remedy suggests a value for `lists` or `objects`, if it needs more names than it has.
func remedy(setting string, have, need []string, kind string) string {
	if len(need) == len(have) {
		return ""
	}
	slices.Sort(need)
	need = slices.Compact(need)
	return fmt.Sprintf(". To make them %s in every row, set `%s: [%s]`", kind, setting, strings.Join(need[:min(len(need), 100)], ", "))
}
