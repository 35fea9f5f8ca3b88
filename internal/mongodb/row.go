package mongodb

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/jetferry/jetferry/connector"
)

// The types that a row has besides the bare classes of package connector.
const (
	typeObjectID = connector.ClassText + "(objectId)"
	typeLong     = connector.ClassNumber + "(long)"
	typeDouble   = connector.ClassNumber + "(double)"
	typeDecimal  = connector.ClassNumber + "(decimal)"
	// rawDetail starts the detail of any other type. The value itself follows, as rawText gives it.
	rawDetail = "(="
)

// orderedMember is the first member of a document's Types, and says that the others are in the
// document's order. No BSON field has this name.
const orderedMember = "\x00"

const noType = "null"

// A rowBuilder turns one document into plain JSON, and describes it as connector.Types if typed is set.
type rowBuilder struct {
	typed bool
	types []byte
	// err is the first thing that JSON cannot hold. The rest is still read, since it may name the item.
	err error
}

func rowOf(document []byte, typed bool) connector.Row {
	b := rowBuilder{typed: typed}
	return connector.Row{Value: b.document(document), Types: connector.Types(b.types), Err: b.err}
}

func (b *rowBuilder) describe(text string) {
	if b.typed {
		b.types = append(b.types, text...)
	}
}

func (b *rowBuilder) describeQuoted(text string) {
	if b.typed {
		b.types, _ = jsontext.AppendQuote(b.types, text) // Text that is not UTF-8 fails the row.
	}
}

func (b *rowBuilder) fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf(format, args...)
	}
}

func (b *rowBuilder) document(data []byte) connector.Object {
	object := connector.Object{}
	b.describe("{")
	b.describeQuoted(orderedMember)
	b.describe(":" + noType)
	for name, v := range fieldsOf(data) {
		if _, repeated := object[name]; repeated || !utf8.ValidString(name) {
			b.fail("the field name %q is repeated or is not UTF-8; repair the document", name)
			continue
		}
		b.describe(",")
		b.describeQuoted(name)
		b.describe(":")
		object[name] = b.value(name, v)
	}
	b.describe("}")
	return object
}

func (b *rowBuilder) value(field string, v value) any {
	switch v.Type {
	case bsoncore.TypeEmbeddedDocument:
		return b.document(v.Data)
	case bsoncore.TypeArray:
		return b.array(field, v.Data)
	}
	plain, typeName := plainOf(v)
	if text, ok := plain.(string); ok && !utf8.ValidString(text) {
		b.fail("the field %q holds text that is not UTF-8; repair the document", field)
		plain = nil
	}
	if typeName == "" {
		b.describe(noType)
		return plain
	}
	b.describeQuoted(typeName)
	// Go keeps one copy of each short number's digits, and `each` tells numbers apart by address.
	if digits, ok := plain.(json.Number); ok && len(digits) <= 2 {
		return json.Number(strings.Clone(string(digits)))
	}
	return plain
}

// array describes its elements just once if they are all alike.
func (b *rowBuilder) array(field string, data []byte) []any {
	list, start := []any{}, len(b.types)
	var first []byte
	alike := true
	b.describe("[")
	for _, v := range fieldsOf(data) {
		if len(list) > 0 {
			b.describe(",")
		}
		from := len(b.types)
		list = append(list, b.value(field, v))
		if len(list) == 1 {
			first = slices.Clone(b.types[from:])
		}
		alike = alike && bytes.Equal(first, b.types[from:])
	}
	b.describe("]")
	switch each := string(first); {
	case !b.typed || !alike:
	case each == "":
		b.types = append(b.types[:start], noType...)
	case each == noType || each[0] == '{':
		b.types = append(b.types[:start], each...)
	case each[0] == '"' && !strings.HasSuffix(each, `[]"`):
		b.types = append(b.types[:start], strings.TrimSuffix(each, `"`)+`[]"`...)
	}
	return list
}

// plainOf gives any value but a document or an array as a mapping sees it. The type is empty
// where the JSON alone brings the value back.
func plainOf(v value) (plain any, typeName string) {
	switch v.Type {
	case bsoncore.TypeString:
		return v.StringValue(), connector.ClassText
	case bsoncore.TypeNull:
		return nil, ""
	case bsoncore.TypeBoolean:
		return v.Boolean(), ""
	case bsoncore.TypeInt32:
		return json.Number(strconv.Itoa(int(v.Int32()))), ""
	case bsoncore.TypeInt64:
		return json.Number(strconv.FormatInt(v.Int64(), 10)), typeLong
	case bsoncore.TypeDouble:
		// An item's version takes 7.0 for 7, so only the type shows a change from one to the other.
		return plainNumber(v, doubleText(v.Double()), typeDouble)
	case bsoncore.TypeDecimal128:
		text := decimalOf(v).String()
		if !readsBack(v, parseDecimal, text) {
			return plainNumber(v, text, rawType(connector.ClassNumber, v))
		}
		return plainNumber(v, text, typeDecimal)
	case bsoncore.TypeObjectID:
		return hex.EncodeToString(v.Data), typeObjectID
	case bsoncore.TypeDateTime:
		text, parses := dateText(v)
		if !parses {
			return text, rawType(connector.ClassInstant, v)
		}
		return text, connector.ClassInstant
	case bsoncore.TypeBinary:
		return plainBinary(v)
	case bsoncore.TypeTimestamp:
		seconds, ordinal := v.Timestamp()
		return json.Number(strconv.FormatUint(uint64(seconds)<<32|uint64(ordinal), 10)), rawType(connector.ClassNumber, v)
	case bsoncore.TypeUndefined:
		return nil, rawType(connector.ClassText, v)
	}
	// A constant has one address for all its uses, and origins.go tells strings apart by address.
	return strings.Clone(rareText(v)), rawType(connector.ClassText, v)
}

func rawType(class string, v value) string { return class + rawDetail + rawText(v) + ")" }

func plainNumber(v value, text, typeName string) (any, string) {
	if isNonFinite(text) {
		return strings.Clone(text), rawType(connector.ClassNumber, v)
	}
	return json.Number(text), typeName
}

func plainBinary(v value) (any, string) {
	text, isUUID := binaryText(v)
	subtype, _ := v.Binary()
	switch {
	case isUUID:
		return text, connector.ClassUUID
	case subtype == 0:
		return text, connector.ClassBytes
	}
	return text, fmt.Sprintf("%s(%d)", connector.ClassBytes, subtype)
}

func rareText(v value) string {
	switch v.Type {
	case bsoncore.TypeRegex:
		pattern, flags := v.Regex()
		return "/" + pattern + "/" + flags
	case bsoncore.TypeJavaScript:
		return v.JavaScript()
	case bsoncore.TypeCodeWithScope:
		code, _ := v.CodeWithScope()
		return code
	case bsoncore.TypeSymbol:
		return v.Symbol()
	case bsoncore.TypeMinKey:
		return "MinKey"
	case bsoncore.TypeMaxKey:
		return "MaxKey"
	}
	return v.String()
}

// typedValue brings back the value that plainOf gave, or one from another database. It reports
// false for a type that says no more than the JSON does.
func typedValue(text, typeName string) (v value, known bool, err error) {
	class, detail, _ := strings.Cut(strings.TrimSuffix(typeName, ")"), "(")
	switch {
	case strings.Contains(typeName, rawDetail):
		v, err = parseRaw(detail[1:])
	case typeName == typeObjectID:
		v, err = parseObjectID(text)
	case typeName == typeLong:
		v, err = parseLong(text)
	case typeName == typeDecimal:
		v, err = parseDecimal(text)
	case class == connector.ClassNumber && isNonFinite(text):
		v, err = parseDouble(text)
	case class == connector.ClassUUID:
		v, err = parseUUID(text)
	case class == connector.ClassInstant, class == connector.ClassTimestamp, class == connector.ClassDate:
		v, err = parseDate(text)
	case class == connector.ClassBytes:
		v, err = parseBinary(text)
		if subtype, _ := strconv.Atoi(detail); err == nil && subtype != 0 {
			_, data := v.Binary()
			v = binaryValue(byte(subtype), data)
		}
	default:
		return value{}, false, nil
	}
	return v, true, err
}
