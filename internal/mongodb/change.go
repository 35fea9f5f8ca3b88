package mongodb

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/jetferry/jetferry/connector"
)

// maxGuardedSize is the most that an update or a delete may hold with its guard. A larger one
// would not fit in a command, and goes without.
const maxGuardedSize = maxDocumentSize - 64<<10

type operation string

const (
	insert operation = "create"
	update operation = "update"
	remove operation = "delete"
)

// A change is the statement for one request.
type change struct {
	request connector.Request
	result  *connector.Result
	key     key

	operation operation
	// document is what an insert stores, or what a delete expects. It is nil for a delete with no guard.
	document bson.Raw
	// filter selects the document of an update or a delete, and update changes it.
	filter bson.D
	update any

	// after is the record once a write is applied, and changed lists the fields that it sets or removes.
	after     connector.Object
	changed   []string
	differing []string

	// refusal is the server's error for this statement.
	refusal *refusal
}

// rejected gives nil for nil.
func rejected(err error) *connector.Failure {
	if err == nil {
		return nil
	}
	return connector.Fail(connector.Rejected, "%v", err)
}

// planWrite makes an insert if the request has no current record, and otherwise an update.
func (d *destination) planWrite(c *change) (failure *connector.Failure) {
	c.key, failure = d.keyOf(c.request.Key)
	switch {
	case failure != nil:
		return failure
	case c.request.Current == nil:
		return rejected(d.planInsert(c))
	}
	return rejected(d.planUpdate(c))
}

func (d *destination) planInsert(c *change) error {
	record := c.request.Record
	// A restore need not repeat the key.
	if slices.ContainsFunc(d.env.Key, func(name string) bool { return record[name] == nil }) {
		record = maps.Clone(record)
		maps.Copy(record, c.request.Key)
	}
	document, err := documentOf(record)
	if err != nil {
		return err
	}
	if _, given := record[idField]; !given {
		document = bsoncore.BuildDocument(nil, bsoncore.AppendObjectIDElement(nil, idField, bson.NewObjectID()), document[4:len(document)-1])
	}
	if err := checkSize(document); err != nil {
		return err
	}
	for name, v := range fieldsOf(document) {
		if v.Type == bsoncore.TypeTimestamp && bytes.Equal(v.Data, make([]byte, len(v.Data))) {
			return fmt.Errorf("field %q is Timestamp(0, 0), in whose place MongoDB would store the current time; give it another value in `map`", name)
		}
	}
	c.operation, c.document = insert, document
	c.after, err = recordOf(document)
	return err
}

func checkSize(document []byte) error {
	if len(document) > maxDocumentSize {
		return fmt.Errorf("the document has %d bytes, and MongoDB's limit is 16 MiB; leave out or split its largest fields", len(document))
	}
	return nil
}

// An edit is what an update does to the fields at the top of a document.
type edit struct {
	set, unset bson.D
	// before has each of those fields with its current value, which is zero if it is absent.
	before bson.D
	// size is at least that of all three in a statement.
	size int
}

// add sets a field, or removes it if to is the zero value.
func (e *edit) add(name string, from, to value) {
	if to.Type == 0 {
		e.unset = append(e.unset, bson.E{Key: name, Value: true})
	} else {
		e.set = append(e.set, bson.E{Key: name, Value: rawValue(to)})
	}
	e.before = append(e.before, bson.E{Key: name, Value: rawValue(from)})
	e.size += len(from.Data) + len(to.Data) + 2*len(name) + guardOverhead
}

// planUpdate sets only the fields that differ, and only if they still have their current values.
func (d *destination) planUpdate(c *change) error {
	wanted, err := documentOf(c.request.Record)
	if err != nil {
		return err
	}
	if err := checkSize(wanted); err != nil {
		return err
	}
	current := c.request.Current
	c.after, c.changed, c.differing = maps.Clone(current), nil, nil
	names := namesOf(current)
	var e edit
	for name, v := range fieldsOf(wanted) {
		field := recordName(name)
		old, err := fieldOf(current, field)
		switch {
		case err != nil:
			return err
		case old.Equal(v):
			continue
		case name == idField && slices.Contains(d.env.Key, idField):
			// It is equal to the server, as 7.0 is to 7, and cannot be changed.
			c.differing = append(c.differing, idField)
			continue
		case name == idField:
			return fmt.Errorf("the document under this key has the _id %s, which cannot change to %s; leave _id out of `map`",
				connector.Preview(current[idField]), connector.Preview(c.request.Record[idField]))
		case old.Type == 0:
			names = append(names, field)
		}
		e.add(name, old, v)
		c.after[field], c.changed = jsonOf(v), append(c.changed, field)
	}
	for _, field := range c.request.Unset {
		old, err := fieldOf(current, field)
		if err != nil {
			return err
		}
		if old.Type == 0 || field == idField || field == orderField {
			continue
		}
		e.add(documentName(field), old, value{})
		delete(c.after, field)
		names, c.changed = slices.DeleteFunc(names, func(other string) bool { return other == field }), append(c.changed, field)
	}
	c.operation, c.filter, c.update = update, d.exactly(c.key), updateOf(e.set, e.unset)
	if d.reorders(c, names) {
		names, c.update = namesOf(c.request.Record), bson.A{one("$replaceWith", literal(bson.Raw(wanted)))}
	} else if len(e.before) > 0 && e.size <= maxGuardedSize {
		c.filter = append(c.filter, bson.E{Key: "$expr", Value: stillHolds(e.before)})
	}
	delete(c.after, orderField)
	noteOrder(c.after, names)
	return nil
}

// reorders reports whether an owned document, which would have these names, is to take the order of
// its record. Under `owned`, verify compares a hash of the whole record, with orderField in it.
func (d *destination) reorders(c *change, names []string) bool {
	if !d.env.Owned || c.request.Restore || c.differing != nil {
		return false
	}
	wanted := namesOf(c.request.Record)
	return len(names) == len(wanted) && !slices.Equal(names, wanted)
}

// guardOverhead is more than the bytes that stillHolds adds to a field's name and value.
const guardOverhead = 160

// fieldOf gives the zero value for a field that the record lacks.
func fieldOf(record connector.Object, name string) (value, error) {
	v, present := record[name]
	if !present {
		return value{}, nil
	}
	return valueOf(v)
}

// exactly is equalTo, but does not match an array that holds the key.
func (d *destination) exactly(k key) bson.D {
	query := d.equalTo(k)
	for i, e := range query {
		if e.Key != idField {
			query[i].Value = append(e.Value.(bson.D), bson.E{Key: "$not", Value: one("$type", "array")})
		}
	}
	return query
}

func literal(v any) bson.D { return one("$literal", v) }

// fieldInDocument is the argument by which an expression names a field, whatever its name.
func fieldInDocument(name string) bson.D {
	return bson.D{{Key: "field", Value: literal(name)}, {Key: "input", Value: "$$ROOT"}}
}

// stillHolds is the expression that each field has its value, or is absent if that is the zero value.
func stillHolds(fields bson.D) bson.D {
	all := make(bson.A, len(fields))
	for i, e := range fields {
		stored := one("$getField", fieldInDocument(e.Key))
		if e.Value.(bson.RawValue).IsZero() {
			all[i] = one("$eq", bson.A{one("$type", stored), "missing"})
		} else {
			all[i] = one("$eq", bson.A{stored, literal(e.Value)})
		}
	}
	return one("$and", all)
}

// updateOf leaves each field that is there in its place.
func updateOf(set, unset bson.D) any {
	special := func(e bson.E) bool { return isSpecialName(e.Key) }
	set = append(bson.D{}, set...)
	if !slices.ContainsFunc(set, special) && !slices.ContainsFunc(unset, special) {
		return bson.D{{Key: "$set", Value: set}, {Key: "$unset", Value: append(bson.D{}, unset...)}}
	}
	// $set would read a name as a path or an operator.
	pipeline := bson.A{one("$replaceWith", one("$mergeObjects", bson.A{"$$ROOT", literal(set)}))}
	for _, e := range unset {
		pipeline = append(pipeline, one("$replaceWith", one("$unsetField", fieldInDocument(e.Key))))
	}
	return pipeline
}

// planDelete removes a document only if it is still the current record, where there is one.
func (d *destination) planDelete(c *change) (failure *connector.Failure) {
	c.key, failure = d.keyOf(c.request.Key)
	if failure != nil {
		return failure
	}
	c.operation, c.filter = remove, d.exactly(c.key)
	if c.request.Current == nil || c.request.Force {
		return nil
	}
	document, err := documentOf(c.request.Current)
	if err != nil {
		return rejected(err)
	}
	if len(document) <= maxGuardedSize {
		c.document = document
		c.filter = append(c.filter, bson.E{Key: "$expr", Value: one("$eq", bson.A{"$$ROOT", literal(bson.Raw(document))})})
	}
	return nil
}

// jointFilter selects the documents of several deletes, each under its guard. The server plans
// every statement anew, which costs more than the delete. It is nil if each needs its own.
func (d *destination) jointFilter(bulk []*change) bson.D {
	if len(bulk) < 2 || bulk[0].operation != remove || !slices.Equal(d.env.Key, []string{idField}) {
		return nil
	}
	var keys []key
	var expected bson.A
	size := 0
	for _, c := range bulk {
		if c.key[0].Type == bsoncore.TypeEmbeddedDocument {
			return nil
		}
		keys = append(keys, c.key)
		if c.document != nil {
			expected = append(expected, c.document)
		}
		size += len(c.key[0].Data) + len(c.document)
	}
	switch {
	case len(expected) == 0:
		return d.anyOf(keys)
	case len(expected) < len(bulk) || size > maxGuardedSize:
		return nil
	}
	// A document has its _id in it, so it can equal only the one that its own delete expects.
	return append(d.anyOf(keys), bson.E{Key: "$expr", Value: one("$in", bson.A{"$$ROOT", literal(expected)})})
}

// isShownBy reports whether a record that was read afterwards is as the change should leave it.
func (c *change) isShownBy(record connector.Object) bool {
	if c.operation == remove || record == nil {
		return c.operation == remove && record == nil
	}
	fields := c.changed
	if c.operation == insert {
		fields = namesOf(c.after)
	}
	return !slices.ContainsFunc(fields, func(name string) bool {
		want, _ := fieldOf(c.after, name) // Both records were made of BSON.
		got, _ := fieldOf(record, name)
		return !want.Equal(got)
	})
}
