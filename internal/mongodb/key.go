package mongodb

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/jetferry/jetferry/connector"
)

// These keep a query for many keys below the server's limit on a command.
const (
	maxKeySize     = 8 << 10
	keysPerRequest = 1000
)

// unfitForKeys are the types by which a query finds more than one value, or that an index may refuse.
var unfitForKeys = []bsoncore.Type{bsoncore.TypeArray, bsoncore.TypeRegex, bsoncore.TypeNull, bsoncore.TypeUndefined, bsoncore.TypeSymbol}

// A key has a value for each field of `key`, in that order.
type key []value

func (d *destination) keyOf(fields connector.Object) (key, *connector.Failure) {
	k, size := make(key, len(d.env.Key)), 0
	for i, name := range d.env.Key {
		v, err := valueOf(fields[name])
		size += len(v.Data)
		switch {
		case err != nil:
		case slices.Contains(unfitForKeys, v.Type):
			err = fmt.Errorf("a value of type %s cannot name a document", v.Type)
		case size > maxKeySize:
			err = errors.New("the key is longer than the limit of 8 KiB")
		}
		if err != nil {
			return nil, connector.Fail(connector.Rejected, "the key field %q cannot take %s: %v", name, connector.Preview(fields[name]), err)
		}
		k[i] = v
	}
	return k, nil
}

// plainKey gives a key without its wrappers, as a source would give it.
func plainKey(key any) any {
	v, err := valueOf(key)
	if err != nil {
		// No document was written under it, so nothing refers to it.
		return key
	}
	return new(rowBuilder).value("", v)
}

// equalTo is the query for a key. Under $eq, no value is read as an operator.
func (d *destination) equalTo(k key) bson.D {
	query := make(bson.D, len(k))
	for i, name := range d.env.Key {
		query[i] = bson.E{Key: name, Value: one("$eq", rawValue(k[i]))}
	}
	return query
}

// anyOf is the query for several keys.
func (d *destination) anyOf(keys []key) bson.D {
	list := make(bson.A, len(keys))
	// $in refuses a document whose first name starts with $.
	if len(d.env.Key) == 1 && !slices.ContainsFunc(keys, func(k key) bool { return k[0].Type == bsoncore.TypeEmbeddedDocument }) {
		for i, k := range keys {
			list[i] = rawValue(k[0])
		}
		return one(d.env.Key[0], one("$in", list))
	}
	for i, k := range keys {
		list[i] = d.equalTo(k)
	}
	return one("$or", list)
}

// keysIn lists the keys by which a query finds a document. Each element of an array is one.
func (d *destination) keysIn(document []byte) (keys []key, inArray bool) {
	keys = []key{nil}
	for _, name := range d.env.Key {
		choices := []value{bsoncore.Document(document).Lookup(name)}
		if choices[0].Type == bsoncore.TypeArray {
			choices, _ = choices[0].Array().Values() // The server has validated it.
			inArray = true
		}
		var longer []key
		for _, k := range keys {
			for _, choice := range choices {
				longer = append(longer, append(slices.Clip(k), choice))
			}
		}
		keys = longer
	}
	return keys, inArray
}

func (d *destination) Canonical(ctx context.Context, objects []connector.Object) ([]connector.Name, error) {
	names := make([]connector.Name, len(objects))
	keys := make([]key, len(objects))
	for i, object := range objects {
		keys[i], names[i].Failure = d.keyOf(object)
	}
	return names, d.query(ctx, func(ctx context.Context, l *layout) error {
		texts, err := l.names(ctx, keys)
		for i, text := range texts {
			names[i].Text = text
		}
		return err
	})
}

// KeyForm implements connector.KeyFormer.
func (d *destination) KeyForm(ctx context.Context) (form string, _ error) {
	err := d.query(ctx, func(_ context.Context, l *layout) error {
		form = fmt.Sprint(l.collation)
		return nil
	})
	return form, err
}

// names gives two keys the same text exactly when the server finds them equal.
func (l *layout) names(ctx context.Context, keys []key) (names []string, _ error) {
	if l.collation == nil {
		for _, k := range keys {
			var name []byte
			for _, v := range k {
				name = appendName(name, v)
			}
			names = append(names, string(name))
		}
		return names, nil
	}
	for group := range slices.Chunk(keys, keysPerRequest) {
		more, err := l.indexKeys(ctx, group)
		if err != nil {
			return nil, fmt.Errorf("comparing keys under its collation, which needs MongoDB 8: %w", err)
		}
		names = append(names, more...)
	}
	return names, nil
}

// indexKeys asks the server for the bytes under which an index holds each key. Only it knows its
// collations exactly, and no documented operator shows what they make of a string.
func (l *layout) indexKeys(ctx context.Context, keys []key) ([]string, error) {
	documents := make(bson.A, len(keys))
	for i, k := range keys {
		values := bson.A{}
		for _, v := range k {
			values = append(values, rawValue(v))
		}
		documents[i] = one("key", values)
	}
	indexKey := one("$_internalKeyStringValue", bson.D{{Key: "input", Value: "$key"}, {Key: "collation", Value: l.collation}})
	cursor, err := l.collection.Database().Aggregate(ctx, bson.A{one("$documents", literal(documents)), one("$project", one("bytes", indexKey))})
	if err != nil {
		return nil, err
	}
	var answers []struct{ Bytes []byte }
	if err := cursor.All(ctx, &answers); err != nil {
		return nil, err
	}
	var names []string
	for _, answer := range answers {
		if len(answer.Bytes) > 0 {
			names = append(names, hex.EncodeToString(answer.Bytes))
		}
	}
	if len(names) != len(keys) {
		return nil, fmt.Errorf("the server answered for %d of %d keys", len(names), len(keys))
	}
	return names, nil
}

// appendName follows the server's equality: numbers of all types by their value, and documents field by field.
func appendName(name []byte, v value) []byte {
	switch v.Type {
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		name = strconv.AppendInt(name, v.AsInt64(), 10)
	case bsoncore.TypeDouble, bsoncore.TypeDecimal128:
		name = append(name, exactNumber(v)...)
	case bsoncore.TypeString, bsoncore.TypeSymbol:
		text, _, _ := bsoncore.ReadString(v.Data)
		name = strconv.AppendQuote(name, text)
	case bsoncore.TypeEmbeddedDocument, bsoncore.TypeArray:
		name = append(name, '{', '0'+byte(v.Type))
		for field, inner := range fieldsOf(v.Data) {
			name = appendName(strconv.AppendQuote(name, field), inner)
		}
		name = append(name, '}')
	default:
		name = append(append(name, '='), rawText(v)...)
	}
	return append(name, ',')
}

// exactNumber gives a double or a decimal as an integer or a fraction.
func exactNumber(v value) string {
	if v.Type == bsoncore.TypeDouble {
		if exact := new(big.Rat).SetFloat64(v.Double()); exact != nil {
			return exact.RatString()
		}
		return doubleText(v.Double())
	}
	text := decimalOf(v).String()
	if exact, ok := new(big.Rat).SetString(text); ok {
		return exact.RatString()
	}
	return text
}
