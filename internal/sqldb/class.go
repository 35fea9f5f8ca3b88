package sqldb

import (
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A Class is what a value means, whichever database holds it. It picks the rule in the table of conversions.
// Its text is stored with queued and failed items, as their item.Types.
type Class string

// The classes. The comments show a value of each as JSON.
const (
	// ClassUntyped is a string from a file, an API or jq.
	ClassUntyped   Class = "untyped text"
	ClassText      Class = connector.ClassText
	ClassNumber    Class = connector.ClassNumber // a number, or "NaN" and "Infinity"
	ClassBoolean   Class = "boolean"             // true or false
	ClassBits      Class = "bits"                // "00000101"; MySQL's BIT is read as a number
	ClassMoney     Class = "money"               // the server's text, such as "19,99 €"
	ClassBytes     Class = connector.ClassBytes  // base64
	ClassUUID      Class = connector.ClassUUID
	ClassJSON      Class = connector.ClassJSON // a JSON column's value, if it is a string
	ClassDocument  Class = "document"          // any object or array
	ClassDate      Class = connector.ClassDate
	ClassTime      Class = "time"
	ClassTimestamp Class = connector.ClassTimestamp
	ClassInstant   Class = connector.ClassInstant // a timestamp with Z
	ClassInterval  Class = "interval"             // ISO 8601, such as "P1DT2H"
	ClassArray     Class = "array"                // only of columns; its values are documents
	ClassOther     Class = "other"                // the server's text
	ClassAny       Class = "any"                  // only of columns of the kind Any
)

var classOfKind = map[Kind]Class{
	Text: ClassText, Integer: ClassNumber, Decimal: ClassNumber, Float: ClassNumber, Boolean: ClassBoolean, Bytes: ClassBytes, Bits: ClassBits,
	JSON: ClassJSON, UUID: ClassUUID, Date: ClassDate, Time: ClassTime, Timestamp: ClassTimestamp, Instant: ClassInstant,
	Array: ClassArray, Any: ClassAny, Other: ClassOther,
}

// Class returns the class of the column's type.
func (c *Column) Class() Class {
	if c.OwnClass != "" {
		return c.OwnClass
	}
	return classOfKind[c.Kind]
}

// TypeName names, for item.Types, the class of the strings that Decode returns for the column.
// An array has [] after it, and money its decimal places, as in money(2).
func (c *Column) TypeName() string {
	switch {
	case c.dynamic() && c.Kind == Float:
		return string(ClassNumber)
	case c.dynamic() && c.Kind != Bytes:
		return string(ClassText)
	case c.Kind == Array && c.Element.holdsLists():
		// Its strings cannot be told from those inside an element.
		return ""
	case c.Kind == Array:
		return c.Element.TypeName() + "[]"
	case c.OwnClass == ClassMoney:
		return fmt.Sprintf("%s(%d)", ClassMoney, c.Scale)
	}
	return string(c.Class())
}

// CellTypeName returns the name for a decoded cell that is not of its column's class, or else "".
func (c *Column) CellTypeName(cell Cell, decoded any) string {
	if _, isString := decoded.(string); !isString {
		return ""
	}
	text, isText := cell.(string)
	_, isBlob := cell.([]byte)
	switch {
	case isBlob && c.Kind != Bytes:
		return string(ClassBytes)
	case isText && (c.Kind == Bytes || c.Kind == Float) && c.dynamic():
		return string(ClassText)
	case c.Kind == JSON && text == decoded, c.Kind == Array:
		// Decode has left the server's text as it is.
		return string(ClassText)
	}
	return ""
}

// A value is one field of a mapped record, or an element of one.
type value struct {
	json  any
	class Class
	// places is the number of digits after the point in an amount of money.
	places int
}

func (v value) text() string {
	text, _ := v.json.(string)
	return text
}

// classify finds a value's class, from its JSON or else from the column that it was read from.
func classify(v any, typeOf func(string) string) value {
	switch v := v.(type) {
	case bool:
		return value{json: v, class: ClassBoolean}
	case []any, item.Object:
		return value{json: v, class: ClassDocument}
	case string:
		name, places, _ := strings.Cut(strings.TrimSuffix(typeOf(v), ")"), "(")
		if name == "" {
			return value{json: v, class: ClassUntyped}
		}
		return value{json: v, class: Class(name), places: atoi(places)}
	}
	return value{json: v, class: ClassNumber}
}
