package mongodb

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/jetferry/jetferry/connector"
)

// A value is any BSON value, as its type and its bytes.
type value = bsoncore.Value

// A parser reads a value of one type from its text.
type parser func(text string) (value, error)

// fieldsOf yields the fields of a well-formed document, or the elements of an array, in order.
func fieldsOf(document []byte) iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for rest := document[4 : len(document)-1]; len(rest) > 0; {
			var element bsoncore.Element
			element, rest, _ = bsoncore.ReadElement(rest)
			if !yield(element.Key(), element.Value()) {
				return
			}
		}
	}
}

// rawValue wraps a value for the driver.
func rawValue(v value) bson.RawValue { return bson.RawValue{Type: bson.Type(v.Type), Value: v.Data} }

// rawText spells any value exactly, as the base64 of its type and its bytes.
func rawText(v value) string {
	return base64.StdEncoding.EncodeToString(append([]byte{byte(v.Type)}, v.Data...))
}

func parseRaw(text string) (value, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(data) == 0 {
		return value{}, errors.New("it is not a BSON value")
	}
	v := value{Type: bsoncore.Type(data[0]), Data: data[1:]}
	return v, v.Validate()
}

func parseString(text string) (value, error) {
	return value{Type: bsoncore.TypeString, Data: bsoncore.AppendString(nil, text)}, nil
}

func parseObjectID(text string) (value, error) {
	id, err := bson.ObjectIDFromHex(text)
	if err != nil {
		return value{}, errors.New("an ObjectId is 24 hex digits")
	}
	return value{Type: bsoncore.TypeObjectID, Data: id[:]}, nil
}

func binaryValue(subtype byte, data []byte) value {
	return value{Type: bsoncore.TypeBinary, Data: bsoncore.AppendBinary(nil, subtype, data)}
}

func parseBinary(text string) (value, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return value{}, errors.New("it is not base64")
	}
	return binaryValue(bson.TypeBinaryGeneric, data), nil
}

func parseUUID(text string) (value, error) {
	id, err := uuid.Parse(text)
	if err != nil {
		return value{}, errors.New("it is not a UUID")
	}
	return binaryValue(bson.TypeBinaryUUID, id[:]), nil
}

// binaryText gives a UUID in its usual form, and any other binary value as base64.
func binaryText(v value) (text string, isUUID bool) {
	subtype, data := v.Binary()
	if subtype == bson.TypeBinaryUUID && len(data) == len(uuid.UUID{}) {
		return uuid.UUID(data).String(), true
	}
	return base64.StdEncoding.EncodeToString(data), false
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00", "2006-01-02T15:04",
}

// parseTime takes a time with no offset as UTC.
func parseTime(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("it is not a date in ISO 8601; convert it with parse_date or todate in `map`")
}

func dateValue(t time.Time) value {
	return value{Type: bsoncore.TypeDateTime, Data: bsoncore.AppendTime(nil, t)}
}

func parseDate(text string) (value, error) {
	t, err := parseTime(text)
	if t.Nanosecond()%int(time.Millisecond) != 0 {
		return value{}, errors.New("a BSON date ends at milliseconds; give the field the type `date(truncated)` or `string` under `types`")
	}
	return dateValue(t), err
}

func parseTruncatedDate(text string) (value, error) {
	t, err := parseTime(text)
	return dateValue(t), err
}

// dateText gives ISO 8601. A year outside 0 to 9999 has a sign and six or more digits, which parseDate does not read.
func dateText(v value) (text string, parses bool) {
	t := time.UnixMilli(v.DateTime()).UTC()
	if year := t.Year(); year < 0 || year > 9999 {
		return fmt.Sprintf("%+07d", year) + t.Format("-01-02T15:04:05.999Z"), false
	}
	return t.Format(time.RFC3339Nano), true
}

// wholeNumber reads 7, 7.0 and 7e0 alike.
func wholeNumber(text string, bits int) (int64, error) {
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil && isJSONNumber(text) {
		n, err = strconv.ParseInt(canonicalNumber(text), 10, bits)
	}
	if err != nil {
		return 0, fmt.Errorf("it is not a whole number of %d bits", bits)
	}
	return n, nil
}

func int32Value(n int32) value {
	return value{Type: bsoncore.TypeInt32, Data: bsoncore.AppendInt32(nil, n)}
}

func int64Value(n int64) value {
	return value{Type: bsoncore.TypeInt64, Data: bsoncore.AppendInt64(nil, n)}
}

func parseInt(text string) (value, error) {
	n, err := wholeNumber(text, 32)
	return int32Value(int32(n)), err
}

func parseLong(text string) (value, error) {
	n, err := wholeNumber(text, 64)
	return int64Value(n), err
}

// nonFinite has the doubles that JSON lacks. This NaN has the bits of the server's own.
var nonFinite = map[string]float64{"NaN": math.Float64frombits(0x7FF8 << 48), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

func doubleValue(f float64) value {
	return value{Type: bsoncore.TypeDouble, Data: bsoncore.AppendDouble(nil, f)}
}

// parseDouble takes a number that a double gives back, in its shortest digits or in the 17 that some programs print.
func parseDouble(text string) (value, error) {
	if f, ok := nonFinite[text]; ok {
		return doubleValue(f), nil
	}
	if !isJSONNumber(text) {
		return value{}, errors.New("it is not a number")
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !sameNumber(text, doubleText(f)) && !sameNumber(text, strconv.FormatFloat(f, 'e', 16, 64)) {
		return value{}, errors.New("a double would round it; use the type decimal, or round it in `map`")
	}
	return doubleValue(f), nil
}

// doubleText gives the shortest digits, with a point or an exponent that tells a double from an integer.
func doubleText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size >= 1e21 || size < 1e-6 && size != 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', -1, 64) + ".0"
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func parseDecimal(text string) (value, error) {
	if v, ok := shortDecimal(text); ok {
		return v, nil
	}
	d, err := bson.ParseDecimal128(text)
	if err != nil || !strings.ContainsAny(text, "0123456789") && !isNonFinite(text) {
		return value{}, errors.New("it is not a number of at most 34 digits, with a point as its decimal mark")
	}
	return decimalValue(d.GetBytes()), nil
}

func decimalValue(high, low uint64) value {
	return value{Type: bsoncore.TypeDecimal128, Data: bsoncore.AppendDecimal128(nil, high, low)}
}

// shortDecimal reads amounts such as 19.90. The driver's parser runs a regular expression, and is many times slower.
func shortDecimal(text string) (value, bool) {
	unsigned, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits, err := strconv.ParseUint(whole+fraction, 10, 64)
	if err != nil || len(fraction) > -bson.MinDecimal128Exp {
		return value{}, false
	}
	high := uint64(-len(fraction)-bson.MinDecimal128Exp) << 49
	if negative {
		high |= 1 << 63
	}
	return decimalValue(high, digits), true
}

func decimalOf(v value) bson.Decimal128 { return bson.NewDecimal128(v.Decimal128()) }

// parseNumber gives a JSON number the first type that holds it exactly: int, long or decimal for an
// integer, and double or decimal for any other.
func parseNumber(text string) (value, error) {
	if strings.ContainsAny(text, ".eE") || text == "-0" {
		if f, err := strconv.ParseFloat(text, 64); err == nil && sameNumber(text, doubleText(f)) {
			return doubleValue(f), nil
		}
	}
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
		return parseDecimal(text)
	case n == int64(int32(n)):
		return int32Value(int32(n)), nil
	}
	return int64Value(n), nil
}

// readsBack reports whether parse gives exactly v for its text.
func readsBack(v value, parse parser, text string) bool {
	again, err := parse(text)
	return err == nil && again.Equal(v)
}

func isNonFinite(text string) bool {
	_, ok := nonFinite[text]
	return ok
}

func isJSONNumber(text string) bool {
	isDigit := func(c byte) bool { return c >= '0' && c <= '9' }
	return text != "" && (text[0] == '-' || isDigit(text[0])) && isDigit(text[len(text)-1]) && json.Valid([]byte(text))
}

func canonicalNumber(digits string) string {
	text, _ := connector.Text(json.Number(digits))
	return text
}

func sameNumber(a, b string) bool { return a == b || canonicalNumber(a) == canonicalNumber(b) }

// digitsOf gives a JSON number as it is written, whichever Go type it has.
func digitsOf(number any) (string, error) {
	if digits, ok := number.(json.Number); ok {
		return string(digits), nil
	}
	digits, err := connector.Encode(number)
	return string(digits), err
}
