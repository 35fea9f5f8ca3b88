package mongodb

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/jetferry/jetferry/connector"
)

// A record has exactly one JSON form for each BSON value, since the engine compares records by their
// JSON. That form is plain where plain JSON brings the value back. Otherwise it is a wrapper: an
// object with one of these as its only field. Tracking stores wrappers, so their form must not change.
const (
	wrapObjectID = "$oid"
	wrapDate     = "$date"
	wrapLong     = "$numberLong"
	wrapDouble   = "$numberDouble"
	wrapDecimal  = "$numberDecimal"
	wrapUUID     = "$uuid"
	wrapBinary   = "$binary"
	// wrapRaw holds any other value, as rawText gives it.
	wrapRaw = "$bson"
	// wrapDocument holds [name, value] pairs. It is for a document whose names are not sorted, or that looks like a wrapper.
	wrapDocument = "$document"
)

var wrappers = map[string]parser{
	wrapObjectID: parseObjectID, wrapDate: parseDate, wrapLong: parseLong, wrapDouble: parseDouble,
	wrapDecimal: parseDecimal, wrapUUID: parseUUID, wrapBinary: parseBinary, wrapRaw: parseRaw,
}

// orderField lists a record's fields, unless they are in the default order: _id, and then sorted.
// It is no field of the document, and is never compared. A field that really has this name gets another $.
const orderField = "$order"

// The server's limits on a document.
const (
	maxDocumentSize = 16 << 20
	maxDepth        = 180
)

var errTooDeep = fmt.Errorf("it is nested deeper than MongoDB's limit of %d levels", maxDepth)

func isOrderName(name string) bool {
	return strings.HasSuffix(name, orderField) && strings.TrimLeft(name, "$") == orderField[1:]
}

// recordName gives the name in a record of a field at the top of a document.
func recordName(name string) string {
	if isOrderName(name) {
		return "$" + name
	}
	return name
}

// documentName undoes recordName.
func documentName(name string) string {
	if isOrderName(name) {
		return name[1:]
	}
	return name
}

func inDefaultOrder(a, b string) int {
	switch {
	case a == b:
		return 0
	case a == idField:
		return -1
	case b == idField:
		return 1
	}
	return strings.Compare(a, b)
}

// noteOrder sets a record's orderField from the names of all its fields.
func noteOrder(record connector.Object, names []string) {
	if slices.IsSortedFunc(names, inDefaultOrder) {
		return
	}
	order := make([]any, len(names))
	for i, name := range names {
		order[i] = name
	}
	record[orderField] = order
}

// recordOf gives a whole document as a record.
func recordOf(document []byte) (connector.Object, error) {
	record, names := connector.Object{}, make([]string, 0, 16)
	for name, v := range fieldsOf(document) {
		name = recordName(name)
		if _, repeated := record[name]; repeated || !utf8.ValidString(name) {
			return nil, fmt.Errorf("its field name %q is repeated or is not UTF-8", name)
		}
		record[name], names = jsonOf(v), append(names, name)
	}
	noteOrder(record, names)
	return record, nil
}

// jsonOf gives a value as a record holds it.
func jsonOf(v value) any {
	switch v.Type {
	case bsoncore.TypeString:
		if text := v.StringValue(); utf8.ValidString(text) {
			return text
		}
	case bsoncore.TypeNull:
		return nil
	case bsoncore.TypeBoolean:
		return v.Boolean()
	case bsoncore.TypeInt32:
		return json.Number(strconv.Itoa(int(v.Int32())))
	case bsoncore.TypeInt64:
		n := v.Int64()
		return numberOrWrapper(strconv.FormatInt(n, 10), n != int64(int32(n)), wrapLong)
	case bsoncore.TypeDouble:
		// The engine takes 7.0 for the same as 7.
		f := v.Double()
		if text := doubleText(f); !math.IsNaN(f) || readsBack(v, parseDouble, text) {
			return numberOrWrapper(text, f != math.Trunc(f) && !math.IsNaN(f), wrapDouble)
		}
	case bsoncore.TypeDecimal128:
		if text := decimalOf(v).String(); readsBack(v, parseDecimal, text) {
			return numberOrWrapper(text, !isNonFinite(text) && readsBack(v, parseNumber, text), wrapDecimal)
		}
	case bsoncore.TypeObjectID:
		return connector.Object{wrapObjectID: hex.EncodeToString(v.Data)}
	case bsoncore.TypeDateTime:
		if text, parses := dateText(v); parses {
			return connector.Object{wrapDate: text}
		}
	case bsoncore.TypeBinary:
		text, isUUID := binaryText(v)
		if isUUID {
			return connector.Object{wrapUUID: text}
		}
		if subtype, _ := v.Binary(); subtype == 0 {
			return connector.Object{wrapBinary: text}
		}
	case bsoncore.TypeArray:
		list := []any{}
		for _, element := range fieldsOf(v.Data) {
			list = append(list, jsonOf(element))
		}
		return list
	case bsoncore.TypeEmbeddedDocument:
		var names []string
		var values []any
		for name, field := range fieldsOf(v.Data) {
			names, values = append(names, name), append(values, jsonOf(field))
		}
		if !slices.ContainsFunc(names, func(name string) bool { return !utf8.ValidString(name) }) {
			return embedded(names, values)
		}
	}
	return connector.Object{wrapRaw: rawText(v)}
}

func numberOrWrapper(text string, plain bool, wrapper string) any {
	if plain {
		return json.Number(text)
	}
	return connector.Object{wrapper: text}
}

// embedded gives the JSON of an embedded document.
func embedded(names []string, values []any) connector.Object {
	plain := len(names) != 1 || !strings.HasPrefix(names[0], "$")
	for i := 1; i < len(names); i++ {
		plain = plain && names[i-1] < names[i]
	}
	if plain {
		object := make(connector.Object, len(names))
		for i, name := range names {
			object[name] = values[i]
		}
		return object
	}
	pairs := make([]any, len(names))
	for i, name := range names {
		pairs[i] = []any{name, values[i]}
	}
	return connector.Object{wrapDocument: pairs}
}

// namesOf lists a record's fields in their order.
func namesOf(record connector.Object) []string {
	order, _ := record[orderField].([]any)
	listed := make([]string, 0, len(record))
	for _, name := range order {
		text, _ := name.(string)
		listed = append(listed, text)
	}
	return slices.DeleteFunc(ordered(record, listed, inDefaultOrder), func(name string) bool { return name == orderField })
}

// ordered lists an object's names: first those in a list with no repeats, and then the rest as compare sorts them.
func ordered(object connector.Object, first []string, compare func(a, b string) int) []string {
	names := make([]string, 0, len(object))
	for _, name := range first {
		if _, ok := object[name]; ok {
			names = append(names, name)
		}
	}
	if len(names) == len(object) {
		return names
	}
	listed := len(names)
	sorted := slices.Sorted(slices.Values(names))
	for name := range object {
		if _, found := slices.BinarySearch(sorted, name); !found {
			names = append(names, name)
		}
	}
	slices.SortFunc(names[listed:], compare)
	return names
}

// documentOf gives the document of a record.
func documentOf(record connector.Object) ([]byte, error) {
	start, document := bsoncore.AppendDocumentStart(make([]byte, 0, 32*len(record)))
	for _, name := range namesOf(record) {
		var err error
		document, err = appendField(document, documentName(name), record[name], 1)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", name, err)
		}
	}
	return bsoncore.AppendDocumentEnd(document, start)
}

// valueOf undoes jsonOf.
func valueOf(v any) (value, error) {
	element, err := appendField(nil, "", v, 1)
	if err != nil {
		return value{}, err
	}
	return bsoncore.Element(element).Value(), nil
}

// appendField adds a field to a document that is depth levels deep.
func appendField(dst []byte, name string, v any, depth int) ([]byte, error) {
	if strings.Contains(name, "\x00") {
		return nil, errors.New("a BSON field name cannot hold a NUL")
	}
	var scalar value
	var err error
	switch v := v.(type) {
	case nil:
		return bsoncore.AppendNullElement(dst, name), nil
	case bool:
		return bsoncore.AppendBooleanElement(dst, name, v), nil
	case string:
		return bsoncore.AppendStringElement(dst, name, v), nil
	case []any:
		return appendNested(bsoncore.AppendHeader(dst, bsoncore.TypeArray, name), len(v), depth, func(i int) (string, any) {
			return strconv.Itoa(i), v[i]
		})
	case connector.Object:
		parse, text := wrapperIn(v)
		if parse == nil {
			return appendDocument(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, name), v, depth)
		}
		scalar, err = parse(text)
	default:
		scalar, err = numberValue(v)
	}
	return bsoncore.AppendValueElement(dst, name, scalar), err
}

func numberValue(number any) (value, error) {
	digits, err := digitsOf(number)
	if err != nil {
		return value{}, err
	}
	return parseNumber(digits)
}

// wrapperIn gives a nil parser unless the object is the wrapper of a scalar.
func wrapperIn(object connector.Object) (parser, string) {
	if len(object) == 1 {
		for name, content := range object {
			if text, ok := content.(string); ok {
				return wrappers[name], text
			}
		}
	}
	return nil, ""
}

// pairsIn gives the names and values in the wrapper of a document.
func pairsIn(object connector.Object) (names []string, values []any, ok bool) {
	pairs, ok := object[wrapDocument].([]any)
	if !ok || len(object) != 1 {
		return nil, nil, false
	}
	for _, entry := range pairs {
		pair, _ := entry.([]any)
		if len(pair) != 2 {
			return nil, nil, false
		}
		name, isText := pair[0].(string)
		if !isText {
			return nil, nil, false
		}
		names, values = append(names, name), append(values, pair[1])
	}
	return names, values, true
}

func appendDocument(dst []byte, object connector.Object, depth int) ([]byte, error) {
	if names, values, ok := pairsIn(object); ok {
		return appendNested(dst, len(names), depth, func(i int) (string, any) { return names[i], values[i] })
	}
	names := slices.Sorted(maps.Keys(object))
	return appendNested(dst, len(names), depth, func(i int) (string, any) { return names[i], object[names[i]] })
}

func appendNested(dst []byte, count, depth int, field func(i int) (string, any)) ([]byte, error) {
	if depth >= maxDepth {
		return nil, errTooDeep
	}
	start, dst := bsoncore.AppendDocumentStart(dst)
	for i := range count {
		name, v := field(i)
		var err error
		dst, err = appendField(dst, name, v, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return bsoncore.AppendDocumentEnd(dst, start)
}
