package sqldb

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
)

// A rule returns a value in the form that Encode takes for the column, or says why the column cannot hold it.
type rule func(v value, to *Column) (any, error)

// rules holds a rule for each class of column.
type rules map[Class]rule

// asIs is the rule for a value whose JSON the column takes already.
var asIs rule

// conversions is the table of conversions: for each class of value, the classes of column that can hold it, and how.
// Any other pair is rejected. After the rule, Encode rejects a value that the column would round or cut.
//
// TestEveryTypeIntoEveryType tries each pair on every database, and checks docs/sql-types.md against the results.
var conversions = map[Class]rules{
	ClassNumber: printable(rules{
		ClassNumber: asIs, ClassBoolean: asIs, ClassMoney: asIs, ClassBits: numberToBits,
		ClassInterval: asIs, ClassTimestamp: numberToTimestamp, ClassOther: asIs,
	}),
	ClassBoolean: printable(rules{ClassBoolean: asIs, ClassNumber: asIs, ClassBits: numberToBits}),
	ClassBits: printable(rules{
		ClassBits: bitsToBits, ClassNumber: bitsToNumber, ClassBoolean: bitsToNumber, ClassAny: bitsToAny,
	}),
	ClassMoney: printable(rules{ClassMoney: moneyToNumber, ClassNumber: moneyToNumber, ClassAny: moneyToNumber}),
	ClassBytes: {
		ClassBytes: asIs, ClassUUID: bytesToUUID, ClassText: bytesToText, ClassJSON: bytesToText, ClassAny: bytesToAny,
	},
	ClassUUID:      printable(rules{ClassUUID: asIs, ClassBytes: uuidToBytes}),
	ClassDate:      printable(rules{ClassDate: asIs, ClassTimestamp: asIs, ClassInstant: asIs}),
	ClassTimestamp: printable(rules{ClassDate: asIs, ClassTimestamp: asIs, ClassInstant: asIs}),
	ClassInstant:   printable(rules{ClassDate: asIs, ClassTimestamp: asIs, ClassInstant: asIs}),
	ClassTime:      printable(rules{ClassTime: asIs, ClassInterval: asIs}),
	ClassInterval:  printable(rules{ClassInterval: asIs}),
	ClassDocument:  printable(rules{ClassArray: asIs, ClassOther: documentToOther}),
	ClassOther:     printable(rules{ClassOther: asIs, ClassNumber: asIs, ClassArray: asIs}),
	ClassText:      parsed(rules{ClassBytes: textToBytes}),
	ClassUntyped:   parsed(rules{ClassBytes: untypedToBytes}),
	ClassJSON:      parsed(rules{ClassBytes: untypedToBytes, ClassJSON: jsonToJSON, ClassText: jsonToText, ClassAny: jsonToText}),
}

// printable adds the classes of column that can hold any value as text.
func printable(own rules) rules {
	all := rules{ClassText: asIs, ClassJSON: asIs, ClassAny: asIs}
	maps.Copy(all, own)
	return all
}

// parsed adds the classes of column whose type has only one way to read text.
func parsed(own rules) rules {
	all := printable(rules{
		ClassNumber: asIs, ClassBoolean: asIs, ClassBits: textToBits, ClassMoney: asIs, ClassUUID: asIs,
		ClassDate: asIs, ClassTime: asIs, ClassTimestamp: asIs, ClassInstant: asIs, ClassInterval: asIs,
		ClassArray: asIs, ClassOther: asIs,
	})
	maps.Copy(all, own)
	return all
}

// TakesAsIs reports whether the table of conversions lets every value of a class, or with an item.Types name, pass unchanged.
func (c *Column) TakesAsIs(typeName string) bool {
	convert, listed := conversions[classify("", func(string) string { return typeName }).class][c.Class()]
	return listed && convert == nil && c.Kind != Array
}

// Convert returns a mapped value in the form that Encode takes. typeOf returns the item.Types name of each string in it, and
// encoding says how text stands for bytes in this column, if the user has said so.
// The result is stored in tracking, so Encode must always read it in the same way.
func (c *Column) Convert(v any, typeOf func(string) string, encoding Encoding) (any, error) {
	converted, err := c.convert(v, typeOf, encoding)
	if err != nil {
		return nil, c.CannotTake(v, err)
	}
	return converted, nil
}

func (c *Column) convert(json any, typeOf func(string) string, encoding Encoding) (any, error) {
	if json == nil || json == "" {
		return json, nil
	}
	v := classify(json, typeOf)
	if name, text, isMark := markOf(json); isMark {
		if c.keepsMark(name) && encoding == "" {
			return json, nil
		}
		v = value{json: text, class: ClassBytes}
		if name == markText {
			v.class = ClassText
		}
	}
	if encoding != "" && c.Kind != Array {
		encoded, err := encoding.apply(v, c)
		if err != nil {
			return nil, err
		}
		v = encoded
	}
	convert, listed := conversions[v.class][c.Class()]
	switch {
	case !listed:
		return nil, noConversionError(v.class, c)
	case c.Kind == Array:
		return c.convertArray(v, typeOf, encoding)
	case convert == nil:
		return v.json, c.CheckAmbiguity(v.text())
	}
	return convert(v, c)
}

// CheckAmbiguity rejects text that has two readings, even where TakesAsIs is true of its class. It is quick.
func (c *Column) CheckAmbiguity(text string) error {
	whole := c.Kind == Integer || c.Kind == Decimal && c.Scaled && c.Scale == 0
	switch {
	case c.Zone != "" && lacksOffset(text):
		// The users of a server outside UTC would expect the time to be in its zone, and the source may mean any other.
		return fmt.Errorf(`it has no offset, and the server's time zone is %s; say which zone it is in, as with to_utc("UTC") or to_utc("Asia/Tokyo") in the mapping`, c.Zone)
	case whole && hasExponent(text):
		return errors.New("it is a rounded number, as a spreadsheet shows a long one; export the column as text, or if it is exact, pass it through tonumber in the mapping")
	}
	return nil
}

func noConversionError(from Class, to *Column) error {
	switch {
	case from == ClassBytes:
		return to.NeedsEncoding("it is bytes")
	case to.Kind == Bytes:
		return fmt.Errorf("it is not bytes or text, but a value of class %s; convert it in the mapping", from)
	case from == ClassNumber && to.HoldsDates():
		return errNumberAsDate
	}
	return fmt.Errorf("a value of class %s does not go into a column of class %s; convert it in the mapping, or change the column's type", from, to.Class())
}

// convertArray converts each element. Where none changes, it returns the value in the form that it had.
func (c *Column) convertArray(v value, typeOf func(string) string, encoding Encoding) (any, error) {
	list, ok := v.json.([]any)
	if text := v.text(); text != "" {
		list, ok = parseList(text)
		// The elements have the class of the text that held them.
		typeOf = func(string) string { return "" }
		if v.class == ClassText {
			typeOf = func(string) string { return string(ClassText) }
		}
	}
	if !ok || c.Element.holdsLists() {
		return v.json, nil
	}
	converted, err := mapElements(list, func(element any) (any, error) { return c.Element.convert(element, typeOf, encoding) })
	if err == nil && reflect.DeepEqual(converted, list) {
		return v.json, nil
	}
	return converted, err
}
