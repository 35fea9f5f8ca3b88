package tracking

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// EditedIn is Edited for a record that was read under other settings (its View) than those that
// gave its hashes. A field is also unedited if the reply, before the view, still holds its old value.
func (r *Record) EditedIn(current item.Object, reply any) []string {
	return slices.DeleteFunc(r.Edited(current), func(name string) bool {
		i, _ := r.Fields.find(name)
		unchanged := func(v any) bool { return r.Fields[i].accepts(ValueHash(v)) }
		return r.resembles(name, current[name]) || slices.ContainsFunc(membersNamed(reply, name), unchanged)
	})
}

// membersNamed gives the outermost members of a reply that have a name.
func membersNamed(reply any, name string) (values []any) {
	switch reply := reply.(type) {
	case []any:
		for _, element := range reply {
			values = append(values, membersNamed(element, name)...)
		}
	case item.Object:
		if member, present := reply[name]; present {
			return []any{member}
		}
		for _, member := range reply {
			values = append(values, membersNamed(member, name)...)
		}
	}
	return values
}

// Unrestorable says why writing back what a field reads as would not restore it, or gives "".
// Reply is what the record was read from, if a view stood between.
func Unrestorable(name string, sent any, current item.Object, reply any) string {
	value := current[name]
	if reshaped(sent, value) {
		return fmt.Sprintf("it reads as %s and is written as %s", item.Preview(value), item.Preview(sent))
	}
	// A field that the view does not give at all may be any member of that name, such as an envelope's.
	_, given := current[name]
	for _, member := range membersNamed(reply, name) {
		switch {
		case given && value == nil && !Empty(member):
			return fmt.Sprintf("`record` gives null for it, though the reply has %s", item.Preview(member))
		case isRendering(value, member):
			return fmt.Sprintf("`record` gives the HTML that the API made of it, %s", item.Preview(value))
		}
	}
	return ""
}

// reshaped reports whether a field reads as objects and is written as plain values. Such a
// destination seldom takes back what it gave.
func reshaped(sent, stored any) bool {
	sentList, _ := sent.([]any)
	if storedList, _ := stored.([]any); len(sentList) > 0 && len(storedList) > 0 {
		sent, stored = sentList[0], storedList[0]
	}
	object, _ := stored.(item.Object)
	return len(object) > 0 && sent != nil && isScalar(sent)
}

// isRendering reports whether a text with markup is found only in the part of a field that is meant for display.
func isRendering(value, field any) bool {
	text, _ := value.(string)
	parts, _ := field.(item.Object)
	if !strings.ContainsAny(text, "<&") {
		return false
	}
	displayed := false
	for name, part := range parts {
		if part != text {
			continue
		}
		displayed = name == "rendered" || name == "processed"
		if !displayed {
			return false
		}
	}
	return displayed
}
