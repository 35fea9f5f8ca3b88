package scaffold

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

var errNull = errors.New("it is NULL, and the destination's column is NOT NULL; give it a value in `map`, or skip the rows with `where`")

// A trial counts the values that a column of the destination refuses, for each way to send them.
type trial struct {
	place *sqldb.Column
	ways  []way
}

// A way sends a column with a `bytes` setting or through a jq filter. apply does in Go what the filter does.
type way struct {
	encoding sqldb.Encoding
	filter   string
	apply    func(text string) any
	// lost says what the way does not keep.
	lost string

	refused int
	first   error
}

// waysFor lists the ways to send a column, best first.
func waysFor(c *schema.Column, place *sqldb.Column) []way {
	from := c.Source
	switch {
	case place.Kind == sqldb.Array && strings.HasPrefix(from.Type, "set("):
		return []way{{filter: `if . then split(",") end`, apply: func(text string) any {
			return sqldb.Map(strings.FieldsFunc(text, func(r rune) bool { return r == ',' }), func(member string) any { return member })
		}}}
	case place.Kind == sqldb.Instant && (from.Kind == sqldb.Timestamp || from.Kind == sqldb.Date):
		return []way{{filter: `if . then to_utc("UTC") end`}}
	case place.Kind == sqldb.Date && (from.Kind == sqldb.Timestamp || from.Kind == sqldb.Instant):
		return []way{{}, {filter: ".[:10]", apply: func(text string) any { return text[:min(len(text), 10)] }, lost: "the time of day"}}
	case from.Kind == sqldb.Bytes && place.Kind != sqldb.Bytes:
		return []way{{}, {encoding: sqldb.UTF8}, {encoding: sqldb.Base64}}
	}
	return []way{{}}
}

func (t *trial) add(from *sqldb.Column, cell sqldb.Cell) {
	v := from.Decode(cell, sqldb.Marked)
	for i := range t.ways {
		w := &t.ways[i]
		if err := t.try(w, from, v); err != nil {
			w.refused++
			if w.first == nil {
				w.first = err
			}
		}
	}
}

func (t *trial) try(w *way, from *sqldb.Column, v any) error {
	if v == nil && t.place.NotNull && !t.place.AutoIncrement {
		return errNull
	}
	if text, isText := v.(string); isText && w.apply != nil {
		v = w.apply(text)
	}
	converted, err := t.place.Convert(v, func(string) string { return from.TypeName() }, w.encoding)
	if err == nil {
		_, err = t.place.Encode(converted, false)
	}
	return err
}

// fitValues tries every value of the columns whose types differ, and picks the way to send them that fails least.
func (b *builder) fitValues(ctx context.Context, e *entry) error {
	var columns []*schema.Column
	trials := map[*schema.Column]*trial{}
	for _, c := range e.Columns {
		if place := e.Existing.Column(c.Name); written(c) && (place.Type != c.Source.Type || place.NotNull && !c.NotNull) {
			columns, trials[c] = append(columns, c), &trial{place, waysFor(c, place)}
		}
	}
	err := b.source.Scan(ctx, e.Table, columns, "1 = 1", func(c *schema.Column, cell sqldb.Cell) { trials[c].add(c.Source, cell) })
	for _, c := range columns {
		best := slices.MinFunc(trials[c].ways, func(a, b way) int { return a.refused - b.refused })
		c.Encoding, e.filters[c] = best.encoding, best.filter
		if best.lost != "" {
			e.Note("%s in %s, which is a %s at the destination", best.lost, c.Source.Name, trials[c].place.Type)
		}
		if best.encoding == sqldb.Base64 {
			b.warn(e, "the bytes in %s are not text, so they are written as base64", c.Source.Name)
		}
		if strings.Contains(best.filter, "to_utc") {
			b.warn(e, "%s has no time zone, and is taken as UTC; name any other zone in `map`", c.Source.Name)
		}
		if best.refused > 0 {
			b.warn(e, "%d of its rows will fail on %s: %v", best.refused, c.Source.Name, best.first)
		}
	}
	return err
}
