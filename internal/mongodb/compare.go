package mongodb

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/jetferry/jetferry/connector"
)

// Compare implements connector.Comparer.
func (d *destination) Compare(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results, err := d.Read(ctx, requests)
	for i := range results {
		if results[i].Record != nil {
			results[i] = d.compare(requests[i].Record, results[i].Record)
		}
	}
	return results, err
}

func (d *destination) compare(given, stored connector.Object) connector.Result {
	result := connector.Result{Done: true, Record: stored}
	delete(stored, orderField)
	if _, mapped := given[idField]; given != nil && !mapped && !slices.Contains(d.env.Key, idField) {
		// The server has assigned it, so it is no difference. A read that compares nothing keeps it.
		delete(stored, idField)
	}
	for name, field := range given {
		want, err := valueOf(field)
		if err != nil {
			return connector.Result{Failure: connector.Fail(connector.Rejected, "field %q: %v", name, err)}
		}
		have, _ := valueOf(stored[name]) // It was read from a document.
		if _, present := stored[name]; name != orderField && (!present || !sameValue(want, have)) {
			result.Differing = append(result.Differing, name)
		}
	}
	return result
}

// sameValue takes numbers of all types by their value, and the fields of a document in any order.
func sameValue(a, b value) bool {
	switch {
	case a.Equal(b):
		return true
	case a.IsNumber() && b.IsNumber():
		return sameNumber(numberText(a), numberText(b))
	case a.Type == b.Type && (a.Type == bsoncore.TypeEmbeddedDocument || a.Type == bsoncore.TypeArray):
		return maps.EqualFunc(maps.Collect(fieldsOf(a.Data)), maps.Collect(fieldsOf(b.Data)), sameValue)
	}
	return false
}

func numberText(v value) string {
	switch v.Type {
	case bsoncore.TypeDouble:
		return doubleText(v.Double())
	case bsoncore.TypeDecimal128:
		return decimalOf(v).String()
	}
	return fmt.Sprint(v.AsInt64())
}

// List implements connector.Lister. A key field that a document lacks is null.
func (d *destination) List(ctx context.Context, each func(key connector.Object) error) error {
	var found *layout
	err := d.queryWithRetries(ctx, "list", func(_ context.Context, l *layout) error {
		found = l
		return nil
	})
	if err != nil {
		return err
	}
	var fields bson.D
	for _, name := range d.env.Key {
		fields = append(fields, bson.E{Key: name, Value: 1})
	}
	cursor, err := found.collection.Find(ctx, bson.D{}, options.Find().SetProjection(fields).SetBatchSize(10*keysPerRequest))
	if err != nil {
		return fmt.Errorf("%s: %w", d, err)
	}
	defer closeCursor(ctx, cursor)
	for cursor.Next(ctx) {
		key := connector.Object{}
		for _, name := range d.env.Key {
			key[name] = nil
			if v, err := bsoncore.Document(cursor.Current).LookupErr(name); err == nil {
				key[name] = jsonOf(v)
			}
		}
		if err := each(key); err != nil {
			return err
		}
	}
	if err := cursor.Err(); err != nil {
		return fmt.Errorf("%s: %w", d, err)
	}
	return nil
}
