package mongodb

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"pgregory.net/rapid"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/mongodb/mongotest"
)

// unreachable is for tests that must not connect.
const unreachable = "mongodb://127.0.0.1:1/test"

// convert maps an item and gives its document, as a processor would.
func convert(t *testing.T, item string, types connector.Types, jq, more string) (bson.Raw, *connector.Failure) {
	t.Helper()
	d := newDestination(t, unreachable, more, idField)
	var err error
	d.env.Map, err = mapping.Scope{}.Compile(jq)
	require.NoError(t, err)
	from := connector.Typed{Value: parse(t, item), Types: types}
	mapped, err := d.env.Map.Record(from.Value, nil)
	require.NoError(t, err)
	conversion, err := d.Conversion(t.Context())
	require.NoError(t, err)
	record, failure := conversion.Convert(mapped, from)
	if failure != nil {
		return nil, failure
	}
	document, err := documentOf(record)
	require.NoError(t, err)
	read, err := recordOf(document)
	require.NoError(t, err)
	require.Equal(t, encode(t, record), encode(t, read), "a record reads back as it was converted")
	return document, nil
}

func copyOf(t *testing.T, document bson.D, jq string) bson.Raw {
	t.Helper()
	row := rowOf(marshal(t, document), true)
	require.NoError(t, row.Err)
	copied, failure := convert(t, encode(t, row.Value), row.Types, jq, "")
	require.Nil(t, failure)
	return copied
}

func requireSame(t *testing.T, want bson.D, got bson.Raw) {
	t.Helper()
	require.Equal(t, marshal(t, want).String(), got.String())
	require.Equal(t, marshal(t, want), got)
}

func TestEveryTypeSurvivesAMapping(t *testing.T) {
	t.Parallel()
	all := mongotest.EveryType()
	requireSame(t, all, copyOf(t, all, "."))
	requireSame(t, all, copyOf(t, all, "with_entries(.)"))
	requireSame(t, append(mongotest.EveryType(), bson.E{Key: "added", Value: 1}), copyOf(t, all, ".added = 1"))
	requireSame(t, doc("moved", all), copyOf(t, doc("here", all), "{moved: .here}"))
	// A large item is decoded in another way.
	large := append(mongotest.EveryType(), bson.E{Key: "large", Value: strings.Repeat("x", 2<<20)})
	assert.True(t, string(marshal(t, large)) == string(copyOf(t, large, ".")))
}

func TestARenamedValueKeepsItsType(t *testing.T) {
	t.Parallel()
	for _, field := range mongotest.EveryType() {
		if field.Key != "noBytes" && field.Key != "undefined" {
			requireSame(t, doc("to", bson.A{field.Value}), copyOf(t, doc("from", field.Value, "other", "7"), "{to: [.from]}"))
		}
	}
	swapped := copyOf(t, doc("a", int32(70), "b", int64(70), "c", mongotest.ObjectID), `{a: .b, b: .a, c: (.c | ascii_upcase), d: (.b + 1)}`)
	requireSame(t, doc("a", int64(70), "b", int32(70), "c", strings.ToUpper(mongotest.ObjectID.Hex()), "d", int32(71)), swapped)
}

func TestMovedEmptyBytesNeedTheirType(t *testing.T) {
	t.Parallel()
	const item, types = `{"a":"","b":""}`, `{"a":"bytes","b":"text"}`
	_, failure := convert(t, item, types, "{b, c: .a}", "")
	assert.ErrorContains(t, failure, `field "c" cannot take ""`)
	document, failure := convert(t, item, types, "{b, c: .a}", "types: {c: binData}")
	require.Nil(t, failure)
	requireSame(t, doc("b", "", "c", []byte{}), document)
	requireSame(t, doc("c", ""), copyOf(t, doc("a", "", "b", []byte{1}), "{c: .a}"))
}

func TestARecordRestoresItsDocument(t *testing.T) {
	t.Parallel()
	all := append(mongotest.EveryType(), doc("notUTF8", "\xff", "oddName", doc("\xff", 1), "repeated", doc("a", 1, "a", 2))...)
	record, err := recordOf(marshal(t, all))
	require.NoError(t, err)
	restored, err := documentOf(parse(t, encode(t, record)))
	require.NoError(t, err)
	require.Equal(t, marshal(t, all), bson.Raw(restored))
}

func TestAMappingSeesPlainValues(t *testing.T) {
	t.Parallel()
	row := rowOf(marshal(t, mongotest.EveryType()), false)
	assert.Empty(t, row.Types)
	for name, want := range map[string]string{
		"objectId": `"0102030405060708090a0b0c"`, "date": `"2024-07-01T09:30:00.12Z"`, "year10000": `"+010000-01-01T00:00:00Z"`,
		"price": "19.90", "maxLong": "9223372036854775807", "double": "7.0", "negativeZero": "-0.0", "nan": `"NaN"`, "minusInfinity": `"-Infinity"`,
		"bytes": `"AP8Q"`, "uuid": `"30313233-3435-3637-3839-616263646566"`, "regex": `"/^a/b/im"`, "timestamp": "18446744069414584322", "undefined": "null",
	} {
		assert.Equal(t, want, encode(t, row.Value.(connector.Object)[name]), name)
	}
	for _, bad := range []bson.D{doc("_id", 1, "a", "\xff"), doc("_id", 1, "a", 1, "a", 2)} {
		row := rowOf(marshal(t, bad), true)
		assert.ErrorContains(t, row.Err, `"a"`)
		assert.Equal(t, "1", encode(t, row.Value.(connector.Object)[idField]))
	}
}

func TestConversions(t *testing.T) {
	t.Parallel()
	const hex = "0102030405060708090a0b0c"
	day := bson.DateTime(1719792000000)
	for _, c := range []struct {
		json, class, declared string
		want                  any
		refusal               string
	}{
		{json: `7`, want: int32(7)},
		{json: `2147483648`, want: int64(2147483648)},
		{json: `9223372036854775808`, want: mongotest.Decimal("9223372036854775808")},
		{json: `7.50`, want: 7.5},
		{json: `0.12345678901234567891`, want: mongotest.Decimal("0.12345678901234567891")},
		{json: `1.23456789012345678901234567890123456`, refusal: "at most 34 digits"},
		{json: `"` + hex + `"`, want: hex},
		{json: `{"$oid":"` + hex + `"}`, want: doc("$oid", hex)},
		{json: `{"jetferry:bytes":"AP8Q"}`, want: doc("jetferry:bytes", "AP8Q")},

		{json: `"` + hex + `"`, declared: "objectId", want: mongotest.ObjectID},
		{json: `{"$oid":"` + hex + `"}`, declared: "objectId", want: mongotest.ObjectID},
		{json: `["` + hex + `",null]`, declared: "objectId", want: bson.A{mongotest.ObjectID, nil}},
		{json: `{"$ne":null}`, declared: "objectId", refusal: "this is an object"},
		{json: `""`, declared: "objectId", refusal: "24 hex digits"},
		{json: `"2024-07-01"`, declared: "date", want: day},
		{json: `"2024-07-01 02:00:00+02:00"`, declared: "date", want: day},
		{json: `"03/04/2024"`, declared: "date", refusal: "parse_date"},
		{json: `"2024-07-01T00:00:00.0019Z"`, declared: "date(truncated)", want: day + 1},
		{json: `"19.90"`, declared: "decimal", want: mongotest.Decimal("19.90")},
		{json: `"19,90"`, declared: "decimal", refusal: "decimal mark"},
		{json: `""`, declared: "decimal", refusal: "not a number"},
		{json: `7.0`, declared: "long", want: int64(7)},
		{json: `7.5`, declared: "long", refusal: "whole number"},
		{json: `2147483648`, declared: "int", refusal: "32 bits"},
		{json: `"7"`, declared: "double", want: 7.0},
		{json: `0.10000000000000001`, declared: "double", want: 0.1},
		{json: `9007199254740993`, declared: "double", refusal: "would round"},
		{json: `7.50`, declared: "string", want: "7.50"},
		{json: `{"a":1,"b":2,"c":3}`, declared: "document(c, a)", want: doc("c", 3, "a", 1, "b", 2)},

		{json: `"AP8Q"`, class: "bytes", want: []byte{0, 255, 16}},
		{json: `"AP8Q"`, class: "bytes", declared: "string", want: "AP8Q"},
		{json: `["2024-07-01",null]`, class: "date[]", want: bson.A{day, nil}},
		{json: `"2024-07-01T00:00:00"`, class: "timestamp", want: day},
		{json: `"2024-07-01T00:00:00.000001Z"`, class: "instant", refusal: "date(truncated)"},
		{json: `"P1D"`, class: "interval", want: "P1D"},
		{json: `{"jetferry:text":"null"}`, class: "json", want: nil},
		{json: `{"jetferry:text":"{\"jetferry:bytes\":\"AP8Q\"}"}`, class: "json", want: doc("jetferry:bytes", "AP8Q")},
		{json: `{"jetferry:bytes":"AP8Q"}`, class: "text", want: []byte{0, 255, 16}},
	} {
		var types connector.Types
		var more string
		if c.class != "" {
			types = connector.Types(`{"a":"` + c.class + `"}`)
		}
		if c.declared != "" {
			more = `types: {b.c: "` + c.declared + `"}`
		}
		document, failure := convert(t, `{"a":`+c.json+`}`, types, "{b: {c: .a}}", more)
		if c.refusal != "" {
			assert.ErrorContains(t, failure, c.refusal, c.json)
			assert.ErrorContains(t, failure, `"b.c"`)
		} else if assert.Nil(t, failure, c.json) {
			assert.Equal(t, marshal(t, doc("b", doc("c", c.want))).String(), document.String(), c.json)
		}
	}
}

func TestParsedTextCannotChooseItsType(t *testing.T) {
	t.Parallel()
	for _, text := range []string{`{"$oid":"0102030405060708090a0b0c"}`, `{"$bson":"fw=="}`, `{"$document":[["a",1]]}`} {
		_, failure := convert(t, encode(t, connector.Object{"cell": text}), "", "{a: (.cell | fromjson)}", "")
		assert.ErrorContains(t, failure, "cannot choose its own")
	}
}

func TestAnEmbeddedKeyNeedsAnOrder(t *testing.T) {
	t.Parallel()
	_, failure := convert(t, `{"shop":1,"item":2}`, "", "{_id: {shop, item}}", "")
	assert.ErrorContains(t, failure, `{_id: "document(item, shop)"}`)
	document, failure := convert(t, `{"shop":1,"item":2}`, "", "{_id: {shop, item}}", `types: {_id: "document(shop, item)"}`)
	require.Nil(t, failure)
	requireSame(t, doc("_id", doc("shop", 1, "item", 2)), document)
	requireSame(t, doc("_id", doc("shop", 1, "item", 2)), copyOf(t, doc("key", doc("shop", 1, "item", 2)), "{_id: .key}"))
}

func TestShortDecimalsAreTheDrivers(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"0", "-0", "-0.00", "19.90", "-19.90", "007", ".5", "5.", "18446744073709551615", "0.000000000000000000000001"} {
		v, ok := shortDecimal(text)
		require.True(t, ok, text)
		assert.Equal(t, mongotest.Decimal(text), decimalOf(v), text)
	}
}

// Any number keeps its value as a decimal or a double, and any double or decimal its bits.
func TestNumbersAreExact(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		digits := rapid.StringMatching(`-?(0|[1-9]\d{0,19})(\.\d{1,14})?([eE][-+]?\d{1,3})?`).Draw(t, "digits")
		v, err := parseNumber(digits)
		require.NoError(t, err)
		plain, _ := plainOf(v)
		require.True(t, sameNumber(digits, string(plain.(json.Number))), "it became %s", plain)

		high, low := rapid.Uint64().Draw(t, "high"), rapid.Uint64().Draw(t, "low")
		for _, v := range []value{v, doubleValue(math.Float64frombits(high)), decimalValue(high, low)} {
			plain, typeName := plainOf(v)
			converted, err := scalarOf(plain, typeName, FieldType{})
			require.NoError(t, err)
			require.Equal(t, jsonOf(v), converted)
			restored, err := valueOf(converted)
			require.NoError(t, err)
			require.Equal(t, v, restored)
		}
	})
}
