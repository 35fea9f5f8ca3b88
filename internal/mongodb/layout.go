package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/jetferry/jetferry/connector"
)

// layoutLasts is how long a replica goes by what it has seen of the collection.
const layoutLasts = 2 * time.Second

// A layout is a destination's collection, found fit for its key.
type layout struct {
	collection *mongo.Collection
	// collation is that of the key's unique index. It is nil where strings are compared byte for byte.
	collation *collationSpec
	// override is what a request must name to compare by collation. It is nil if that is the collection's default.
	override *options.Collation
	seen     time.Time
}

// A collationSpec is options.Collation with the names that the server gives.
type collationSpec struct {
	Locale          string `bson:"locale"`
	CaseLevel       bool   `bson:"caseLevel"`
	CaseFirst       string `bson:"caseFirst"`
	Strength        int    `bson:"strength"`
	NumericOrdering bool   `bson:"numericOrdering"`
	Alternate       string `bson:"alternate"`
	MaxVariable     string `bson:"maxVariable"`
	Normalization   bool   `bson:"normalization"`
	Backwards       bool   `bson:"backwards"`
}

const byteForByte = "simple"

func (c collationSpec) isByteForByte() bool { return c.Locale == "" || c.Locale == byteForByte }

type collectionInfo struct {
	Type    string
	Options struct {
		Capped    bool
		Collation collationSpec
	}
}

type indexInfo struct {
	Key       bson.D
	Unique    bool
	Partial   bson.Raw `bson:"partialFilterExpression"`
	Collation collationSpec
}

// covers reports whether the index lets no two documents have the same key.
func (i indexInfo) covers(key []string) bool {
	return i.Unique && i.Partial == nil && !slices.ContainsFunc(i.Key, func(e bson.E) bool { return !slices.Contains(key, e.Key) })
}

// Check implements connector.Checker.
func (d *destination) Check(ctx context.Context, _ []connector.Object) error {
	d.recent.Store(nil)
	return d.query(ctx, func(context.Context, *layout) error { return nil })
}

func (d *destination) layout(ctx context.Context) (*layout, error) {
	if l := d.recent.Load(); l != nil && time.Since(l.seen) < layoutLasts {
		return l, nil
	}
	collection, err := d.collection(ctx)
	if err != nil {
		return nil, err
	}
	info, err := describeCollection(ctx, collection)
	if err != nil {
		return nil, err
	}
	collation := info.Options.Collation
	if !slices.Contains(d.env.Key, idField) {
		index, err := d.keyIndex(ctx, collection)
		if err != nil {
			return nil, err
		}
		collation = index.Collation
	}
	l := &layout{collection: collection, seen: time.Now()}
	switch {
	case !collation.isByteForByte():
		l.collation = &collation
		if collation != info.Options.Collation {
			l.override = new(options.Collation(collation))
		}
	case !info.Options.Collation.isByteForByte():
		l.override = &options.Collation{Locale: byteForByte}
	}
	d.recent.Store(l)
	return l, nil
}

// describeCollection gives the zero value for one that the first write will create.
func describeCollection(ctx context.Context, collection *mongo.Collection) (collectionInfo, error) {
	cursor, err := collection.Database().ListCollections(ctx, one("name", collection.Name()))
	if err != nil {
		return collectionInfo{}, err
	}
	var found []collectionInfo
	if err := cursor.All(ctx, &found); err != nil || len(found) == 0 {
		return collectionInfo{}, err
	}
	switch info := found[0]; {
	case info.Type != "collection":
		return info, fmt.Errorf("it is a %s, in which no key names one document; write to an ordinary collection", info.Type)
	case info.Options.Capped:
		return info, errors.New("it is capped, so a write could delete other documents; write to an ordinary collection")
	default:
		return info, nil
	}
}

func (d *destination) keyIndex(ctx context.Context, collection *mongo.Collection) (indexInfo, error) {
	cursor, err := collection.Indexes().List(ctx)
	if err != nil {
		return indexInfo{}, err
	}
	var indexes []indexInfo
	if err := cursor.All(ctx, &indexes); err != nil {
		return indexInfo{}, err
	}
	if i := slices.IndexFunc(indexes, func(index indexInfo) bool { return index.covers(d.env.Key) }); i >= 0 {
		return indexes[i], nil
	}
	fields := make([]string, len(d.env.Key))
	for i, name := range d.env.Key {
		fields[i] = fmt.Sprintf("%q: 1", name)
	}
	return indexInfo{}, fmt.Errorf("the key needs a unique index that is not partial; make it with db.getCollection(%q).createIndex({%s}, {unique: true})",
		collection.Name(), strings.Join(fields, ", "))
}
