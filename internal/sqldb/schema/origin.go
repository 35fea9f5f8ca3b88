package schema

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// An Origin is the table that a destination's records are mapped from.
type Origin struct {
	Target sqldb.Target
	Table  string
	// Column returns the column that a field is an unchanged copy of.
	Column func(field string) (string, bool)
}

type originKey struct{}

// WithOrigin lets FieldTypes find an Origin.
func WithOrigin(ctx context.Context, o Origin) context.Context {
	return context.WithValue(ctx, originKey{}, o)
}

// surveyLimit keeps a large table from holding up a message.
const surveyLimit = 3 * time.Second

// FieldTypes returns the types that `init` would give those fields that are copies of the Origin's columns, and
// the statements that the types need first. indexed lists the fields that need a unique index. With no Origin, it returns nothing.
func FieldTypes(ctx context.Context, to sqldb.Target, table Name, fields, indexed []string) (types map[string]string, before []string, err error) {
	origin, known := ctx.Value(originKey{}).(Origin)
	if !known {
		return nil, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	destination, err := OpenDestination(ctx, to)
	if err != nil {
		return nil, nil, err
	}
	destination.Close()
	source, err := Open(ctx, origin.Target)
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	described, err := source.Conn.Describe(ctx, origin.Table)
	if err != nil {
		return nil, nil, err
	}
	t, err := source.read(ctx, Name{Name: origin.Table}, described, nil, destination.Database)
	if err != nil {
		return nil, nil, err
	}
	t.keepCopies(origin, fields, indexed)
	t.To = table
	// The rows seen so far still say more than a sample.
	if err := source.Survey(ctx, t, destination.Database); err != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, nil, err
	}
	w := newWriter(source.Database, destination.Database, []*Table{t})
	w.fitTypes()
	types = map[string]string{}
	for _, c := range t.Columns {
		types[c.Name] = w.columnType(t, c)
	}
	return types, w.Before, nil
}

// keepCopies leaves a table with a column for each field that is a copy, and nothing but an index on some.
func (t *Table) keepCopies(origin Origin, fields, indexed []string) {
	var copies []*Column
	key := &Index{Unique: true}
	for _, field := range fields {
		name, isCopy := origin.Column(field)
		if !isCopy || t.Column(name) == nil || t.Column(name).Encoding != "" {
			continue
		}
		c := *t.Column(name)
		ownType := *c.Type
		c.Name, c.Type, c.Counter = field, &ownType, nil
		copies = append(copies, &c)
		if slices.Contains(indexed, field) {
			key.Parts = append(key.Parts, IndexPart{Column: &c})
			// Its own type may be too long for an index.
			c.needsLength = c.Type.isLarge()
		}
	}
	t.Columns, t.Indexes, t.ForeignKeys, t.Checks = copies, []*Index{key}, nil, nil
}
