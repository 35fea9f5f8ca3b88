package mongotest

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// D makes a document of names and values in turn.
func D(pairs ...any) bson.D {
	document := bson.D{}
	for i := 0; i < len(pairs); i += 2 {
		document = append(document, bson.E{Key: pairs[i].(string), Value: pairs[i+1]})
	}
	return document
}

// Decimal panics if text is not a Decimal128.
func Decimal(text string) bson.Decimal128 {
	d, err := bson.ParseDecimal128(text)
	if err != nil {
		panic(err)
	}
	return d
}

// ObjectID is 0102030405060708090a0b0c.
var ObjectID = bson.ObjectID{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}

// EveryType has the awkward values of every BSON type, under awkward names that are not sorted.
func EveryType() bson.D {
	sixteen := []byte("0123456789abcdef")
	return D(
		"text", "é \"q\" \\ \x00 😀", "empty", "", "hex", ObjectID.Hex(), "iso", "2024-07-01T09:30:00Z", "seven", "7", "path", "$text",
		"int", int32(7), "long", int64(7), "double", 7.0, "decimal", Decimal("7"),
		"maxLong", int64(math.MaxInt64), "minLong", int64(math.MinInt64), "tenth", 0.1, "huge", math.MaxFloat64, "tiny", math.SmallestNonzeroFloat64, "e20", 1e20,
		"negativeZero", math.Copysign(0, -1), "nan", math.NaN(), "serverNaN", math.Float64frombits(0x7FF8<<48), "infinity", math.Inf(1), "minusInfinity", math.Inf(-1),
		"price", Decimal("19.90"), "wide", Decimal("1234567890123456789012345678901.234"), "exponent", Decimal("1E+6000"), "decimalZero", Decimal("-0.00"),
		"decimalNaN", Decimal("NaN"), "decimalInfinity", Decimal("-Infinity"), "oddDecimal", bson.NewDecimal128(0x7E<<56, 1),
		"objectId", ObjectID, "null", nil, "true", true, "undefined", bson.Undefined{},
		"date", time.Date(2024, 7, 1, 9, 30, 0, 120e6, time.UTC), "before1970", bson.DateTime(-1), "year0", time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC),
		"year10000", time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), "firstDate", bson.DateTime(math.MinInt64), "lastDate", bson.DateTime(math.MaxInt64),
		"bytes", []byte{0, 255, 16}, "noBytes", []byte{}, "oldBytes", bson.Binary{Subtype: 2, Data: []byte{1}}, "userBytes", bson.Binary{Subtype: 0x80, Data: []byte{1}},
		"uuid", bson.Binary{Subtype: 4, Data: sixteen}, "oldUUID", bson.Binary{Subtype: 3, Data: sixteen},
		"timestamp", bson.Timestamp{T: math.MaxUint32, I: 2}, "regex", bson.Regex{Pattern: "^a/b", Options: "im"},
		"code", bson.JavaScript("f()"), "scoped", bson.CodeWithScope{Code: "f()", Scope: D("b", 1, "a", 2)}, "symbol", bson.Symbol("s"),
		"pointer", bson.DBPointer{DB: "a.b", Pointer: ObjectID}, "min", bson.MinKey{}, "max", bson.MaxKey{},
		"nested", D("z", int64(1), "a", D("y", ObjectID, "x", bson.Timestamp{}), "none", D()),
		"mixed", bson.A{int32(1), int64(1), 1.0, Decimal("1"), "1", nil, bson.A{}, bson.A{bson.A{int64(2)}, bson.A{int64(3)}}, D("b", 1, "a", 2), D("a", 1, "b", 2)},
		"ids", bson.A{ObjectID, ObjectID}, "lines", bson.A{D("sku", "a", "n", int64(1)), D("sku", "b", "n", int64(2))},
		"a.b", 1, "$set", D("x", 1), "$order", bson.A{"text"}, "$$order", 2, "", "no name", "long text", strings.Repeat("x", 100),
		"operator", D("$ne", nil), "notAnID", D("$oid", ObjectID.Hex()), "notPairs", D("$document", bson.A{bson.A{"a", 1}}),
		"notAMark", D("jetferry:bytes", "AAAA"), "reference", D("$ref", "users", "$id", ObjectID),
	)
}

// Insert stores documents in a collection.
func (db Database) Insert(t testing.TB, collection string, documents ...bson.D) {
	t.Helper()
	_, err := db.Collection(collection).InsertMany(t.Context(), documents)
	require.NoError(t, err)
}

// Run runs a command, given as names and values in turn.
func (db Database) Run(t testing.TB, command ...any) {
	t.Helper()
	require.NoError(t, db.RunCommand(t.Context(), D(command...)).Err())
}

// Dump gives the bytes of a collection's documents, in the order of _id.
func (db Database) Dump(t testing.TB, collection string) (documents []bson.Raw) {
	t.Helper()
	cursor, err := db.Collection(collection).Find(t.Context(), D(), options.Find().SetSort(D("_id", 1)))
	require.NoError(t, err)
	require.NoError(t, cursor.All(t.Context(), &documents))
	return documents
}

// RequireHolds compares a collection with some documents, byte for byte.
func (db Database) RequireHolds(t testing.TB, collection string, want ...bson.D) {
	t.Helper()
	got := db.Dump(t, collection)
	require.Len(t, got, len(want))
	for i, document := range want {
		raw, err := bson.Marshal(document)
		require.NoError(t, err)
		// Text shows a difference better, but hides some.
		require.Equal(t, bson.Raw(raw).String(), got[i].String())
		require.Equal(t, bson.Raw(raw), got[i])
	}
}
