package sqldest

import (
	"encoding/base64"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// origins finds the types of an item's strings when the first is asked for, since most records need none.
type origins struct {
	item.Typed
	found item.Origins
}

// of returns the type of a string, and whether the item holds that string.
func (o *origins) of(text string) (typeName string, fromItem bool) {
	if o.found == nil {
		o.found = o.Origins()
	}
	return o.found.Of(text)
}

func (o *origins) typeOf(text string) string {
	name, _ := o.of(text)
	return name
}

// bytesAsText returns a value with the item's bytes as text, where they are UTF-8.
func (o *origins) bytesAsText(v any) (decoded any, changed bool) {
	inner := func(v any) any {
		decoded, isChanged := o.bytesAsText(v)
		changed = changed || isChanged
		return decoded
	}
	switch v := v.(type) {
	case string:
		if o.typeOf(v) != string(sqldb.ClassBytes) {
			return v, false
		}
		if data, err := base64.StdEncoding.DecodeString(v); err == nil && utf8.Valid(data) {
			return string(data), true
		}
	case []any:
		list := sqldb.Map(v, inner)
		return list, changed
	case item.Object:
		object := make(item.Object, len(v))
		for name, member := range v {
			object[name] = inner(member)
		}
		return object, changed
	}
	return v, false
}
