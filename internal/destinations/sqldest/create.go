package sqldest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// createTable returns a statement for a table that takes every record of the sample as it is.
// A field that is copied from a source's column gets the type that `init` would give it.
func (d *destination) createTable(ctx context.Context, sample []item.Object) string {
	dialect, key, match := d.target.Dialect, d.env.Key, d.env.Match
	traits := dialect.Traits()
	copied, before := d.copiedTypes(ctx, sample)
	var lines, done []string
	for i, name := range slices.Concat(key, match, fieldsOf(sample)) {
		if slices.Contains(done, name) {
			continue
		}
		declaration, isCopy := copied[name]
		if !isCopy {
			declaration = columnType(dialect, name, sample, i < len(key)+len(match))
		}
		if i == 0 && d.config.Generated {
			declaration = traits.GeneratedKeyType
		} else if i < len(key) {
			declaration += " NOT NULL"
		}
		lines, done = append(lines, dialect.Quote(name)+" "+declaration), append(done, name)
	}
	declaredInline := d.config.Generated && strings.Contains(traits.GeneratedKeyType, "PRIMARY KEY")
	if len(key) > 0 && !declaredInline {
		lines = append(lines, "PRIMARY KEY ("+sqldb.QuoteAll(dialect, key)+")")
	}
	if len(match) > 0 {
		lines = append(lines, "UNIQUE ("+sqldb.QuoteAll(dialect, match)+")")
	}
	statement := fmt.Sprintf("CREATE TABLE %s (\n  %s\n) %s", sqldb.QuoteTable(dialect, d.config.Table), strings.Join(lines, ",\n  "), traits.TableOptions)
	return strings.Join(append(before, strings.TrimSpace(statement)), ";\n") + ";"
}

func (d *destination) copiedTypes(ctx context.Context, sample []item.Object) (types map[string]string, before []string) {
	table := schema.Name{Name: d.config.Table}
	if in, name, qualified := strings.Cut(table.Name, "."); qualified && d.target.Dialect.Traits().Schemas {
		table = schema.Name{Schema: in, Name: name}
	}
	// `bytes` changes what a column takes.
	fields := slices.DeleteFunc(fieldsOf(sample), func(name string) bool { return d.config.Bytes[name] != "" })
	types, before, err := schema.FieldTypes(ctx, d.target, table, fields, slices.Concat(d.env.Key, d.env.Match))
	if err != nil {
		slog.Warn("the source's types could not be read, so those offered are guessed from a sample", "error", err)
	}
	return types, before
}

func columnType(dialect sqldb.Dialect, field string, sample []item.Object, indexed bool) string {
	var kinds []sqldb.Kind
	scale := 0
	for _, record := range sample {
		if v := record[field]; v != nil {
			kinds = append(kinds, kindOf(v))
		}
		digits, _ := item.NumberText(record[field])
		scale = max(scale, sqldb.ScaleOf(digits))
	}
	return dialect.ColumnType(widest(kinds), scale, indexed)
}

// kindOf returns Float for a fraction that a double keeps as it is.
func kindOf(v any) sqldb.Kind {
	if sqldb.IsBytes(v) {
		return sqldb.Bytes
	}
	switch v := v.(type) {
	case string:
		return sqldb.KindOfText(v)
	case bool:
		return sqldb.Boolean
	case []any, item.Object:
		return sqldb.JSON
	}
	text, _ := item.Text(v)
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return sqldb.Integer
	}
	if sqldb.FitsDouble(text) {
		return sqldb.Float
	}
	return sqldb.Decimal
}

// widest returns the kind that holds all the others. Kinds of one family widen in the order listed.
func widest(kinds []sqldb.Kind) sqldb.Kind {
	for _, kind := range []sqldb.Kind{sqldb.Bytes, sqldb.JSON} {
		if slices.Contains(kinds, kind) {
			return kind
		}
	}
	for _, family := range [][]sqldb.Kind{{sqldb.Integer, sqldb.Float, sqldb.Decimal}, {sqldb.Date, sqldb.Timestamp, sqldb.Instant}, {sqldb.Boolean}} {
		if len(kinds) > 0 && !slices.ContainsFunc(kinds, func(kind sqldb.Kind) bool { return !slices.Contains(family, kind) }) {
			return slices.MaxFunc(kinds, func(a, b sqldb.Kind) int { return slices.Index(family, a) - slices.Index(family, b) })
		}
	}
	return sqldb.Text
}
