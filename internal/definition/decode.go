package definition

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/secret"
)

// A decoder fills settings from nodes, guided by their types and tags.
type decoder struct {
	registry Registry
	// migration is the name of the one being decoded.
	migration string
	dir       string
	vars      item.Object
	getenv    func(string) (string, bool)
	// unset collects the errors for environment variables that have no value.
	unset []error
	// schemas collects the text of schema files.
	schemas []any
	// usesRegex says that some expression has a regular expression.
	usesRegex bool
	// functions collects the version of each added function that is called.
	functions map[string]string
	// resolved collects, by path, the settings of destinations that the environment fills.
	resolved map[string][]string

	// inConnector says that a connector's own settings are being decoded.
	inConnector bool
	// outerKeys are then the keys that can stand beside the connector.
	outerKeys []string
	// address collects those settings but for secrets, and templates those that may hold placeholders.
	address, templates []string
}

// A nodeDecoder is a part of the definition that reads itself.
type nodeDecoder interface {
	decodeNode(d *decoder, n *node, path string) error
}

// A valueDecoder is a connector's setting that has several forms. It gets the JSON value as written.
type valueDecoder interface {
	UnmarshalValue(value any) error
}

func (d *decoder) decode(n *node, target any, path string) error {
	return d.value(n, reflect.ValueOf(target).Elem(), "", path)
}

func (d *decoder) value(n *node, v reflect.Value, tag reflect.StructTag, path string) error {
	switch target := v.Addr().Interface().(type) {
	case **mapping.Expr:
		return d.expr(n, target, tag, path)
	case *any:
		*target = n.value(func(n *node) string { return d.text(n, tag, path, true) })
		return nil
	case nodeDecoder:
		return target.decodeNode(d, n, path)
	case valueDecoder:
		if err := target.UnmarshalValue(n.value(asWritten)); err != nil {
			return errorAt(n.line, "%s %v", path, err)
		}
		return nil
	case encoding.TextUnmarshaler:
		return d.scalar(n, v, tag, path)
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(n, v.Elem(), tag, path)
	case reflect.Struct:
		return d.settings(n, v, path)
	case reflect.Map:
		return d.entries(n, v, tag, path)
	case reflect.Slice:
		return d.list(n, v, tag, path)
	default:
		return d.scalar(n, v, tag, path)
	}
}

// checkSettingType refuses a type that value cannot fill. within lists the structs that hold it.
func checkSettingType(t reflect.Type, within []reflect.Type) error {
	switch reflect.New(t).Interface().(type) {
	case **mapping.Expr, *any, valueDecoder, encoding.TextUnmarshaler:
		return nil
	}
	switch v := reflect.Zero(t); {
	case v.CanInt(), v.CanUint(), v.CanFloat(), t.Kind() == reflect.String, t.Kind() == reflect.Bool:
		return nil
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Slice, t.Kind() == reflect.Map && t.Key() == reflect.TypeFor[string]():
		return checkSettingType(t.Elem(), within)
	case t.Kind() != reflect.Struct, t == reflect.TypeFor[mapping.Expr]():
		return fmt.Errorf("a setting cannot have the type %s", t)
	case slices.Contains(within, t):
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		_, tagged := field.Tag.Lookup("yaml")
		switch {
		case field.Anonymous && field.Type.Kind() == reflect.Pointer:
			return fmt.Errorf("%s embeds the pointer %s; embed the struct itself", t, field.Type)
		case !tagged && field.IsExported() && !field.Anonymous:
			return fmt.Errorf("the field %s of %s needs a tag such as `yaml:%q`", field.Name, t, strings.ToLower(field.Name))
		case KeyOf(field) == "":
		case !field.IsExported():
			return fmt.Errorf("the field %s of %s is a setting, so it must be exported", field.Name, t)
		case !slices.Contains([]string{"", "value", "url", "no"}, field.Tag.Get("secret")):
			return fmt.Errorf(`the secret tag of %s in %s must be secret:"value", secret:"url" or secret:"no"`, field.Name, t)
		case slices.Contains([]string{"true", "false"}, field.Tag.Get("required")):
			return fmt.Errorf(`the field %s of %s needs a required tag that says what to write, such as required:"the server's address"`, field.Name, t)
		case field.Tag.Get("enum") != "" && field.Type.Kind() != reflect.String:
			return fmt.Errorf("the field %s of %s has an enum tag, so it must be a string", field.Name, t)
		default:
			if err := checkSettingType(field.Type, append(within, t)); err != nil {
				return fmt.Errorf("%s: %w", field.Name, err)
			}
		}
	}
	return nil
}

func (d *decoder) expr(n *node, target **mapping.Expr, tag reflect.StructTag, path string) error {
	if n.kind != scalarNode {
		return errorAt(n.line, "%s must be a jq expression; put it in 'single quotes' so that YAML leaves it alone", path)
	}
	variables := strings.FieldsFunc(tag.Get("jq"), func(r rune) bool { return r == ',' })
	expr, err := mapping.Scope{Vars: d.vars, Functions: d.registry.Functions}.Compile(n.text, variables...)
	if err != nil {
		return errorAt(n.line, "%s is not valid jq: %v", path, err)
	}
	*target = expr
	d.usesRegex = d.usesRegex || expr.UsesRegex()
	for _, f := range expr.Functions() {
		d.functions[f.Name] = f.Version
	}
	if len(expr.Targets()) > 0 && (tag.Get("yaml") != "map" || d.inConnector) {
		return errorAt(n.line, "%s calls ref or stored, which only a destination's map can; move the call there", path)
	}
	return nil
}

func (d *decoder) entries(n *node, v reflect.Value, tag reflect.StructTag, path string) error {
	if n.kind != mapNode {
		return errorAt(n.line, "%s must hold `name: value` lines", path)
	}
	v.Set(reflect.MakeMap(v.Type()))
	var errs []error
	for _, p := range n.pairs {
		element := reflect.New(v.Type().Elem()).Elem()
		errs = append(errs, d.value(p.value, element, tag, path+"."+p.key))
		v.SetMapIndex(reflect.ValueOf(p.key), element)
	}
	return errors.Join(errs...)
}

// list takes a single value for a list of one.
func (d *decoder) list(n *node, v reflect.Value, tag reflect.StructTag, path string) error {
	elements := n.items
	if n.kind != listNode {
		elements = []*node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(elements), len(elements)))
	var errs []error
	for i, element := range elements {
		if element.kind == nullNode && v.Type().Elem().Kind() == reflect.String {
			return errorAt(n.line, `%s has an entry that YAML itself reads as null; quote each one, as in ["", "NULL"]`, path)
		}
		errs = append(errs, d.value(element, v.Index(i), tag, path))
	}
	return errors.Join(errs...)
}

func (d *decoder) scalar(n *node, v reflect.Value, tag reflect.StructTag, path string) error {
	if n.kind != scalarNode {
		return errorAt(n.line, "%s must be a single value; quote it if it starts with { or [", path)
	}
	unset := len(d.unset)
	// A number, a duration or a choice is no secret.
	free := slices.Contains([]reflect.Type{reflect.TypeFor[string](), reflect.TypeFor[connector.Path](), reflect.TypeFor[connector.Template]()}, v.Type())
	text := d.text(n, tag, path, free)
	if len(d.unset) > unset {
		return nil
	}
	switch v.Type() {
	case reflect.TypeFor[connector.Template]():
		d.templates = append(d.templates, text)
	case reflect.TypeFor[connector.Path]():
		if text != "" {
			text = connector.Resolve(d.dir, text)
		}
	}
	if err := setScalar(v, text); err != nil {
		return errorAt(n.line, "%s is %q; %v", path, n.text, err)
	}
	return nil
}

// text gives a scalar with its environment variables filled in, and registers its secrets.
func (d *decoder) text(n *node, tag reflect.StructTag, path string, mayBeSecret bool) string {
	secrecy := tag.Get("secret")
	text := d.expand(n, mayBeSecret && secrecy != "no")
	switch secrecy {
	case "value":
		secret.Add(text)
		return text
	case "url":
		secret.AddURL(text)
	}
	if text != n.text {
		d.noteResolved(path, text)
	}
	if d.inConnector {
		d.address = append(d.address, text)
	}
	return text
}

func setScalar(v reflect.Value, text string) error {
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		duration, err := time.ParseDuration(text)
		if err != nil || duration <= 0 {
			return errors.New("it must be a duration such as 10s or 2m")
		}
		*target = duration
		return nil
	}
	switch {
	case v.CanInt(), v.CanUint():
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < 0 {
			return errors.New("it must be a whole number, 0 or more")
		}
		if v.CanInt() && v.OverflowInt(n) || v.CanUint() && v.OverflowUint(uint64(n)) {
			return errors.New("it is too large")
		}
		v.Set(reflect.ValueOf(n).Convert(v.Type()))
	case v.CanFloat():
		f, err := strconv.ParseFloat(text, v.Type().Bits())
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return errors.New("it must be a number")
		}
		v.SetFloat(f)
	case v.Kind() == reflect.Bool:
		flag, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("it must be true or false")
		}
		v.SetBool(flag)
	default:
		v.SetString(text)
	}
	return nil
}
