package definition

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/suggest"
)

// settings fills a struct, and checks it. The documentation of package connector lists the tags.
func (d *decoder) settings(n *node, v reflect.Value, path string) error {
	fields := d.registry.Keys(v.Type())
	if i := slices.IndexFunc(fields, isShorthand); i >= 0 && n.kind == scalarNode {
		n = &node{kind: mapNode, line: n.line, pairs: []pair{{KeyOf(fields[i]), n.line, n}}}
	}
	if n.kind != mapNode {
		return errorAt(n.line, "%s must hold settings, as `key: value` lines", path)
	}
	unset := len(d.unset)
	if err := d.fill(n, v, fields, path); err != nil {
		return err
	}
	// Settings with a variable unset are incomplete, and refused only where they are used.
	complete := len(d.unset) == unset
	if err := checkChoice(n, v, fields, path, complete); err != nil || !complete {
		return err
	}
	if checker, ok := v.Addr().Interface().(connector.ConfigChecker); ok {
		if err := checker.Check(); err != nil {
			return blame(n, path, err)
		}
	}
	return checkEnums(n, v, fields, path)
}

func isShorthand(field reflect.StructField) bool { return field.Tag.Get("shorthand") != "" }

// fill decodes the keys that are written, and gives the others their defaults.
func (d *decoder) fill(n *node, v reflect.Value, fields []reflect.StructField, path string) error {
	known := keysOf(fields)
	var errs []error
	var mistyped []string
	for _, p := range n.pairs {
		i := slices.Index(known, p.key)
		switch {
		case i < 0 && slices.Contains(d.outerKeys, p.key):
			errs = append(errs, errorAt(p.line, "unknown key %q in %s; it belongs beside the connector, and not under it", p.key, path))
		case i < 0:
			errs = append(errs, unknownKey(p, path, known))
			mistyped = append(mistyped, suggest.Nearest(p.key, known))
		case p.value.kind != nullNode:
			errs = append(errs, d.field(p.value, v, fields[i], path+"."+p.key))
		}
	}
	for i, key := range known {
		if n.get(key).kind != nullNode {
			continue
		}
		remedy, required := fields[i].Tag.Lookup("required")
		fallback := fields[i].Tag.Get("default")
		if required && !slices.Contains(mistyped, key) {
			errs = append(errs, errorAt(n.line, "%s needs %q: %s", path, key, remedy))
		} else if fallback != "" && !strings.HasPrefix(fallback, "~") {
			errs = append(errs, d.field(&node{kind: scalarNode, line: n.line, text: fallback}, v, fields[i], path+"."+key))
		}
	}
	return errors.Join(errs...)
}

func (d *decoder) field(n *node, v reflect.Value, field reflect.StructField, path string) error {
	target := v.FieldByIndex(field.Index)
	kinds := d.registry.kindsOf(field)
	if kinds == nil {
		return d.value(n, target, field.Tag, path)
	}
	kind := kinds[slices.IndexFunc(kinds, func(k Kind) bool { return k.name == field.Name })]
	config := reflect.New(kind.config)
	target.Set(reflect.ValueOf(Connector{kind: kind, Config: config.Interface()}))
	outer := slices.DeleteFunc(d.registry.Keys(v.Type()), func(f reflect.StructField) bool { return d.registry.kindsOf(f) != nil })
	d.inConnector, d.outerKeys = true, keysOf(outer)
	defer func() { d.inConnector, d.outerKeys = false, nil }()
	return d.value(n, config.Elem(), "", path)
}

func keysOf(fields []reflect.StructField) []string {
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = KeyOf(field)
	}
	return keys
}

func unknownKey(p pair, path string, known []string) error {
	if len(known) == 0 {
		return errorAt(p.line, "unknown key %q in %s, which takes no settings; write {}", p.key, path)
	}
	return errorAt(p.line, "unknown key %q in %s; did you mean %q? The keys are %s", p.key, path, suggest.Nearest(p.key, known), strings.Join(known, ", "))
}

// checkChoice requires exactly one of the keys that are tagged as a choice. An empty text counts as none.
func checkChoice(n *node, v reflect.Value, fields []reflect.StructField, path string, complete bool) error {
	var choices []string
	given := 0
	for _, field := range fields {
		if field.Tag.Get("choice") == "" {
			continue
		}
		choices = append(choices, KeyOf(field))
		empty := complete && field.Type.Kind() == reflect.String && v.FieldByIndex(field.Index).IsZero()
		if n.get(KeyOf(field)).kind != nullNode && !empty {
			given++
		}
	}
	if len(choices) > 0 && given != 1 {
		return errorAt(n.line, "%s needs exactly one of %s", path, oneOf(choices))
	}
	return nil
}

// checkEnums comes after a struct's own Check, which may accept other spellings or know a better remedy.
func checkEnums(n *node, v reflect.Value, fields []reflect.StructField, path string) error {
	for _, field := range fields {
		allowed, written := strings.Fields(field.Tag.Get("enum")), n.get(KeyOf(field))
		if len(allowed) > 0 && written.kind != nullNode && !slices.Contains(allowed, v.FieldByIndex(field.Index).String()) {
			return errorAt(written.line, "%s.%s is %q; it must be %s", path, KeyOf(field), written.text, oneOf(allowed))
		}
	}
	return nil
}

// oneOf writes a list as "a, b or c".
func oneOf(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// blame places an error of the settings at n on the line of the key that it names, if any.
func blame(n *node, path string, err error) error {
	if blamed, ok := errors.AsType[*connector.SettingError](err); ok {
		return errorAt(n.get(blamed.Key).line, "%s.%v", path, err)
	}
	return errorAt(n.line, "%s %v", path, err)
}
