package definition

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A Registry lists the connectors and the added jq functions that a program's definitions can use.
type Registry struct {
	Sources, Destinations []Kind
	Functions             []mapping.Function
}

// A Kind is one kind of source or destination, such as http.
type Kind struct {
	name string
	// config is the type of its settings. The two functions take a pointer to one.
	config         reflect.Type
	newSource      func(config any, env connector.SourceEnv) (connector.Source, error)
	newDestination func(config any, env connector.Env) (connector.Destination, error)
}

// SourceKind makes a kind of source, whose settings are a struct of type C.
func SourceKind[C any](name string, build func(C, connector.SourceEnv) (connector.Source, error)) Kind {
	return Kind{name: name, config: reflect.TypeFor[C](), newSource: func(config any, env connector.SourceEnv) (connector.Source, error) {
		return build(*config.(*C), env)
	}}
}

// DestinationKind makes a kind of destination, whose settings are a struct of type C.
func DestinationKind[C any](name string, build func(C, connector.Env) (connector.Destination, error)) Kind {
	return Kind{name: name, config: reflect.TypeFor[C](), newDestination: func(config any, env connector.Env) (connector.Destination, error) {
		return build(*config.(*C), env)
	}}
}

// A Connector is the kind of source or destination that a definition chose, with its settings.
// A field of this type stands for one key for each kind that its `kinds` tag names.
type Connector struct {
	kind Kind
	// Config points to the kind's settings.
	Config any
}

// Keys gives the fields of a settings struct that are keys of the definition, in order, with their
// tags. A Connector becomes a field for each kind, whose type is that of the kind's settings.
func (r Registry) Keys(t reflect.Type) (fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(t) {
		if KeyOf(field) != "" {
			fields = append(fields, field)
		}
		for _, kind := range r.kindsOf(field) {
			var doc string
			if documented, ok := reflect.New(kind.config).Interface().(connector.Documented); ok {
				doc = documented.Doc()
			}
			tag := fmt.Sprintf(`%s yaml:%q choice:"one" doc:%q`, field.Tag, kind.name, doc)
			fields = append(fields, reflect.StructField{Name: kind.name, Type: kind.config, Tag: reflect.StructTag(tag), Index: field.Index})
		}
	}
	return fields
}

// KeyOf gives the key of a field in the definition, or "" if it has none.
func KeyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	if key == "-" {
		return ""
	}
	return key
}

func (r Registry) kindsOf(field reflect.StructField) []Kind {
	switch field.Tag.Get("kinds") {
	case "source":
		return r.Sources
	case "destination":
		return r.Destinations
	}
	return nil
}

// Validate reports the mistakes of whoever filled the registry.
func (r Registry) Validate() error {
	var errs []error
	for role, parent := range map[string]reflect.Type{"source": reflect.TypeFor[Join](), "destination": reflect.TypeFor[Destination]()} {
		var taken []string
		for _, field := range r.Keys(parent) {
			key := KeyOf(field)
			switch {
			case slices.Contains(taken, key):
				errs = append(errs, fmt.Errorf("%s %q: that name is taken by another connector or setting", role, key))
			case field.Tag.Get("kinds") == "":
			case !item.IsToken(key):
				errs = append(errs, fmt.Errorf("%s %q: a name must be 1 to 64 letters, digits, - and _", role, field.Name))
			case field.Type.Kind() != reflect.Struct:
				errs = append(errs, fmt.Errorf("%s %q: its settings must be a struct, not %s", role, key, field.Type))
			default:
				if err := checkSettingType(field.Type, nil); err != nil {
					errs = append(errs, fmt.Errorf("%s %q: %w", role, key, err))
				}
			}
			taken = append(taken, key)
		}
	}
	for i, f := range r.Functions {
		if slices.ContainsFunc(r.Functions[:i], func(other mapping.Function) bool { return other.Name == f.Name }) {
			errs = append(errs, fmt.Errorf("jq function %q is registered twice", f.Name))
		}
	}
	return errors.Join(errs...)
}
