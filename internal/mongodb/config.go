// Package mongodb reads and writes the documents of a MongoDB collection. Of this module it imports
// only package connector, as a connector from outside would.
//
// BSON has two JSON forms here:
//
//   - A source gives plain values, such as the hex of an ObjectId, with their types and field order
//     beside them in connector.Types. See row.go.
//   - A destination's records hold their types, in wrappers such as {"$oid": "…"}, so that a saved
//     record can be restored exactly. See record.go. Only convert.go makes wrappers of mapped
//     values, and it escapes any object that looks like one.
//
// Start reading at source.go or destination.go.
package mongodb

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
)

const idField = "_id"

// Location names a collection.
type Location struct {
	URL        string `yaml:"url" secret:"url" required:"a mongodb:// or mongodb+srv:// address" doc:"The database: <mongodb://user:password@host/database> or <mongodb+srv://…>."`
	Collection string `yaml:"collection" secret:"no" required:"the collection's name" doc:"The collection."`
}

// Check implements connector.ConfigChecker.
func (l *Location) Check() error {
	if l.Collection == "" || strings.ContainsAny(l.Collection, "$\x00") {
		return connector.BadSetting("collection", "must be a name, with no $ in it")
	}
	_, err := parseURL(l.URL)
	return err
}

// SourceConfig is the settings of a source.
type SourceConfig struct {
	Location
	Filter string `yaml:"filter" default:"~every document" doc:"A query in Extended JSON. Its placeholders, such as <{since}>, are bound as values."`
}

// Doc implements connector.Documented.
func (*SourceConfig) Doc() string { return "Reads the documents of a MongoDB collection." }

// Describe implements connector.SourceDescriber.
func (c *SourceConfig) Describe(role connector.Role, _ string) (connector.SourceInfo, error) {
	// A filter may be served by an index in which documents move while they are read. They never move in that of _id.
	info := connector.SourceInfo{Typed: true, TypesVary: true, MaxKeys: 1000, Snapshot: c.Filter == "", JSONValues: true}
	filter, err := parseFilter(c.Filter, role)
	if err != nil {
		return info, connector.BadSetting("filter", "%v", err)
	}
	info.Placeholders = filter.placeholders
	database, err := parseURL(c.URL)
	info.Address = []string{database.String(), c.Collection, c.Filter}
	return info, err
}

// DestinationConfig is the settings of a destination.
type DestinationConfig struct {
	Location
	Types   map[string]FieldType `yaml:"types" doc:"The BSON type of each field that it names, as in <{_id: objectId, lines.price: decimal}>. Other values keep the type that their source gave them."`
	Timeout time.Duration        `yaml:"timeout" default:"30s" doc:"The limit on one bulk read or write. After a crash, the next run waits this long."`
}

// Doc implements connector.Documented.
func (*DestinationConfig) Doc() string {
	return "Keeps each record in a document of a MongoDB collection. The default <key> is <_id>."
}

// Describe implements connector.DestinationDescriber.
func (c *DestinationConfig) Describe(options connector.Options) (connector.DestinationInfo, error) {
	info := connector.DestinationInfo{
		DefaultKey: []string{idField}, Typed: true, PlainKey: plainKey,
		Unplanned: connector.Unplanned{Run: "validators and other unique indexes"},
	}
	if i := slices.IndexFunc(options.Key, isSpecialName); i >= 0 {
		return info, connector.BadSetting("key", "has %q; a key field must be at the top of the document, with no dot or leading $ in its name", options.Key[i])
	}
	// verify could not tell an _id that the server added from an edit.
	if options.Owned && len(options.Key) > 0 && !slices.Contains(options.Key, idField) {
		return info, connector.BadSetting("owned", "needs _id in the key; remove `owned`, or map the key to _id")
	}
	return info, c.checkTypesAreMapped(options.Map)
}

// checkTypesAreMapped finds a misspelt name under `types`, whose field would be stored as text.
// Only a `map` that lists its fields shows one.
func (c *DestinationConfig) checkTypesAreMapped(mapping *connector.Expr) error {
	if mapping == nil {
		return nil
	}
	fields, listed := mapping.Fields()
	if !listed {
		return nil
	}
	for _, path := range slices.Sorted(maps.Keys(c.Types)) {
		leadsToPath := func(field string) bool { return strings.HasPrefix(path+".", field+".") }
		if !slices.ContainsFunc(fields, leadsToPath) {
			return connector.BadSetting("mongodb", "has %q under `types`, and `map` gives no such field; write its whole path in the record, or remove it", path)
		}
	}
	return nil
}

// isSpecialName reports whether a query or an update would not take a name for that of one field.
func isSpecialName(name string) bool {
	return name == "" || name[0] == '$' || strings.Contains(name, ".")
}
