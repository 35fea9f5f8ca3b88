package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
)

// maxShapes bounds the parsed Types that a conversion keeps.
const maxShapes = 256

// A conversion gives each mapped value its BSON type: the one in `types`, else the one that its
// source gave it, else that of its JSON.
type conversion struct {
	connector.AsMapped
	types map[string]FieldType
	key   []string
	// keepsOrder says that the record's fields are those of the item, and not a list in `map`.
	keepsOrder bool
	shapes     map[connector.Types]*shape
	// origins are those of the item that is being converted.
	origins origins
}

// Conversion implements connector.Converter.
func (d *destination) Conversion(context.Context) (connector.Conversion, error) {
	c := &conversion{types: d.config.Types, key: d.env.Key, keepsOrder: true, shapes: map[connector.Types]*shape{}}
	if d.env.Map != nil {
		_, listed := d.env.Map.Fields()
		c.keepsOrder = !listed
	}
	return c, nil
}

// A place is where a value is in a record.
type place struct {
	// path has the names of the fields that lead here, with dots between them.
	path string
	// inItem is what the item has here.
	inItem origin
	inKey  bool
}

func (c *conversion) Convert(mapped connector.Object, from connector.Typed) (connector.Object, *connector.Failure) {
	c.origins = origins{root: origin{from.Value, c.shapeOf(from.Types)}}
	top := c.origins.root
	if found, own := c.origins.find(mapped, top); own {
		top = found
	}
	var order []string
	if c.keepsOrder {
		order = top.order()
	}
	names := ordered(mapped, order, inDefaultOrder)
	record := make(connector.Object, len(names)+1)
	for i, name := range names {
		v, err := c.convert(mapped[name], place{path: name, inItem: top.field(name), inKey: slices.Contains(c.key, name)})
		if err != nil {
			return nil, connector.Fail(connector.Rejected, "%v", err)
		}
		names[i] = recordName(name)
		record[names[i]] = v
	}
	// The server stores _id first.
	if i := slices.Index(names, idField); i > 0 {
		names = slices.Insert(slices.Delete(names, i, i+1), 0, idField)
	}
	noteOrder(record, names)
	return record, nil
}

func (c *conversion) shapeOf(types connector.Types) *shape {
	s, known := c.shapes[types]
	if !known {
		if len(c.shapes) == maxShapes {
			clear(c.shapes)
		}
		s = parseShape(types)
		c.shapes[types] = s
	}
	return s
}

func (c *conversion) convert(v any, at place) (any, error) {
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			var err error
			list[i], err = c.convert(element, place{path: at.path, inItem: at.inItem.element(i), inKey: at.inKey})
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	case connector.Object:
		return c.convertObject(v, at)
	}
	var typeName string
	if c.origins.root.shape != nil {
		found, own := c.origins.find(v, at.inItem)
		if own {
			typeName = found.typeName()
		} else if v == "" && c.types[at.path].parse == nil && c.origins.hasEmptyBytes() {
			return nil, c.refuse(v, at, errors.New("it may be empty text or the item's empty binary data; give the field the type `string` or `binData` under `types`"))
		}
	}
	return c.convertScalar(v, typeName, at)
}

func (c *conversion) refuse(v any, at place, cause error) error {
	return fmt.Errorf("field %q cannot take %s: %w", at.path, connector.Preview(v), cause)
}

func (c *conversion) convertScalar(v any, typeName string, at place) (any, error) {
	converted, err := scalarOf(v, typeName, c.types[at.path])
	if err != nil {
		return nil, c.refuse(v, at, err)
	}
	return converted, nil
}

func scalarOf(v any, typeName string, declared FieldType) (_ any, err error) {
	text, isText := v.(string)
	_, isBool := v.(bool)
	if !isText && v != nil {
		text, err = digitsOf(v)
		if err != nil {
			return nil, err
		}
	}
	var typed value
	var known bool
	switch {
	case declared.order != nil && v != nil:
		return nil, fmt.Errorf("its type is %s, and this is no object", declared.name)
	case declared.parse != nil && v != nil:
		typed, err = declared.parse(text)
		known = true
	case typeName != "" && typeName != connector.ClassText && (v != nil || strings.Contains(typeName, rawDetail)):
		typed, known, err = typedValue(text, typeName)
	}
	if !known {
		if isText || isBool || v == nil {
			return v, nil
		}
		typed, err = parseNumber(text)
	}
	if err != nil {
		return nil, err
	}
	return jsonOf(typed), nil
}

func (c *conversion) convertObject(object connector.Object, at place) (any, error) {
	declared := c.types[at.path]
	found, own := c.origins.find(object, at.inItem)
	if own && found.typeName() != "" {
		if v, typeName, isMark := unmark(object, found.typeName()); isMark {
			return c.convertMarked(v, typeName, at)
		}
	}
	parse, text := wrapperIn(object)
	_, _, isPairs := pairsIn(object)
	switch {
	case declared.parse != nil && parse != nil:
		return c.convertScalar(text, "", at)
	case declared.parse != nil:
		return nil, c.refuse(object, at, fmt.Errorf("its type is %s, and this is an object", declared.name))
	case !own && (parse != nil || isPairs):
		// It may be a key from ref, which is meant as a type, or a user's text that the mapping has parsed.
		return nil, c.refuse(object, at, errors.New("it looks like a BSON type, but a value cannot choose its own; name the field's type under `types`"))
	}
	if own {
		at.inItem = found
	}
	return c.convertDocument(object, at)
}

// convertMarked converts the content of a mark, in which nothing is a type or another mark.
func (c *conversion) convertMarked(v any, typeName string, at place) (any, error) {
	inner := *c
	inner.origins = origins{root: origin{value: v}}
	if _, isText := v.(string); isText {
		return inner.convertScalar(v, typeName, at)
	}
	at.inItem = inner.origins.root
	return inner.convert(v, at)
}

// unmark gives the value in a mark of a SQL source.
func unmark(object connector.Object, class string) (v any, typeName string, isMark bool) {
	if text, ok := object[connector.MarkBytes].(string); ok && len(object) == 1 && class != connector.ClassJSON {
		return text, connector.ClassBytes, true
	}
	text, ok := object[connector.MarkText].(string)
	if !ok || len(object) != 1 {
		return nil, "", false
	}
	if decoded, err := connector.Decode([]byte(text)); err == nil && class == connector.ClassJSON {
		return decoded, "", true
	}
	return text, "", true
}

func (c *conversion) convertDocument(object connector.Object, at place) (any, error) {
	order := c.types[at.path].order
	if order == nil {
		order = at.inItem.order()
	}
	names := ordered(object, order, strings.Compare)
	// One field that is not listed can only go last.
	if at.inKey && len(names) > 1 && !slices.Contains(order, names[len(names)-2]) {
		return nil, c.refuse(object, at, fmt.Errorf("the order of its fields decides which document a key names, and JSON has none; "+
			"give it under `types`, as in {%s: \"document(%s)\"}", at.path, strings.Join(names, ", ")))
	}
	values := make([]any, len(names))
	for i, name := range names {
		var err error
		values[i], err = c.convert(object[name], place{path: at.path + "." + name, inItem: at.inItem.field(name), inKey: at.inKey})
		if err != nil {
			return nil, err
		}
	}
	return embedded(names, values), nil
}
