package compose

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
)

// A join is the settings and the connector of one joined source.
type join struct {
	*definition.Join
	from input
}

// A key is what `by` or `key` gave. Two are the same where two identities would be.
type key struct {
	id    item.Identity
	value any
}

// matches holds the joined rows that have each key, as pack gives them.
type matches map[item.Identity][][]byte

// A matcher finds the joined rows for distinct keys.
type matcher func(ctx context.Context, keys []key) (matches, error)

// keyOf evaluates `by` or `key`. It gives the zero key for a value that stands for none: null or empty, or a composite with such a part.
func keyOf(expr *mapping.Expr, row connector.Row) (key, error) {
	v, err := expr.One(row.Value)
	if err != nil {
		return key{}, err
	}
	none := func(v any) bool { return v == nil || v == "" }
	if parts, composite := v.([]any); none(v) || composite && (len(parts) == 0 || slices.ContainsFunc(parts, none)) {
		return key{}, nil
	}
	id, err := item.NewIdentity(v)
	if err != nil {
		return key{}, fmt.Errorf("%s is no key; it must be a string or a number, or an array of them", item.Preview(v))
	}
	return key{id, v}, nil
}

// scan passes on each joined row, packed, with its key. Without `key`, rows have none.
func (j join) scan(ctx context.Context, query connector.Query, each func(id item.Identity, data []byte, at connector.Position) error) error {
	var path []string
	if j.Key != nil {
		path, _ = j.Key.Path()
	}
	rows, keyed := 0, false
	err := j.from.reader(query).Read(ctx, func(row connector.Row) error {
		if row.PageEnd {
			return nil
		}
		k, data, err := j.parse(row)
		if err != nil {
			// It may be the match of any item.
			return fmt.Errorf("%s: %w", row.At, err)
		}
		_, has := sources.FieldAt(row.Value, path)
		rows, keyed = rows+1, keyed || has
		return each(k.id, data, row.At)
	})
	if err == nil && rows > 0 && !keyed {
		return fmt.Errorf("none of its %d rows has `%s`; check `key`", rows, j.Key)
	}
	return err
}

func (j join) parse(row connector.Row) (k key, data []byte, err error) {
	if row.Err != nil {
		return k, nil, row.Err
	}
	if j.Key != nil {
		k, err = keyOf(j.Key, row)
		if err != nil {
			return k, nil, fmt.Errorf("key: %w", err)
		}
	}
	data, err = pack(row)
	return k, data, err
}

// pack gives a row's JSON, and then its types if it has any, after a byte that no JSON holds.
func pack(row connector.Row) (data []byte, err error) {
	data = row.Raw
	if data == nil {
		data, err = item.Encode(row.Value)
	}
	if row.Types != "" {
		data = append(append(slices.Clip(data), 0), row.Types...)
	}
	return data, err
}

func repeated(id item.Identity, at connector.Position) error {
	return fmt.Errorf("%s: an earlier row has the key %s too; set `many: true` to take all that match, or make `key` tell them apart", at, id)
}

// apply gives each of the rows its match.
func (j join) apply(ctx context.Context, match matcher, rows []connector.Row) error {
	keys := make([]key, len(rows))
	distinct := make([]key, 0, len(rows))
	asked := make(map[item.Identity]bool, len(rows))
	for i := range rows {
		row := &rows[i]
		if row.Err != nil || row.JoinFailure != nil {
			continue
		}
		var err error
		keys[i], err = keyOf(j.By, *row)
		if j.Info.Typed && len(j.Takes) > 0 {
			keys[i].value = withBytes(keys[i].value, *row)
		}
		if err != nil {
			row.JoinFailure = item.Fail(item.Mapping, "%s: join %s: by: %v", row.At, j.Name, err)
		} else if keys[i].id != "" && !asked[keys[i].id] {
			asked[keys[i].id], distinct = true, append(distinct, keys[i])
		}
	}
	found, err := match(ctx, distinct)
	for i := 0; i < len(rows) && err == nil; i++ {
		if rows[i].Err == nil && rows[i].JoinFailure == nil {
			err = j.attachMatches(&rows[i], keys[i], found[keys[i].id])
		}
	}
	return err
}

func (j join) attachMatches(row *connector.Row, k key, found [][]byte) error {
	if len(found) == 0 && j.Missing != definition.MissingAllowed {
		cause := fmt.Sprintf("no row has the key %s", k.id)
		if k.id == "" {
			cause = fmt.Sprintf("`%s` is null or empty", j.By)
		}
		if j.Missing == definition.MissingFailsSource {
			return fmt.Errorf("%s: %s; to go on without a match, set `missing` to fail_item or allow", row.At, cause)
		}
		row.JoinFailure = item.Fail(item.Reference, "%s: join %s: %s; add it to the joined source, or set `missing: allow`", row.At, j.Name, cause)
		return nil
	}
	list, err := sorted(found)
	switch {
	case err != nil:
		return err
	case j.Many:
		values, types := make([]any, len(list)), make([]item.Types, len(list))
		for i, match := range list {
			values[i], types[i] = match.Value, match.Types
		}
		attach(row, j.Name, item.Typed{Value: values, Types: item.ListTypes(types)})
	case len(list) == 0:
		attach(row, j.Name, item.Typed{})
	default:
		attach(row, j.Name, list[0])
	}
	return nil
}

// sorted decodes packed rows into the order of jq's sort, so that the order in which a source
// happens to give them is no change to the item.
func sorted(found [][]byte) ([]item.Typed, error) {
	list := make([]item.Typed, len(found))
	for i, data := range found {
		text, types, _ := bytes.Cut(data, []byte{0})
		value, err := item.Decode(text)
		if err != nil {
			return nil, err
		}
		list[i] = item.Typed{Value: value, Types: item.Types(types)}
	}
	slices.SortFunc(list, func(a, b item.Typed) int {
		if order := gojq.Compare(a.Value, b.Value); order != 0 {
			return order
		}
		// jq rounds long fractions.
		x, _ := item.HashOf(a.Value)
		y, _ := item.HashOf(b.Value)
		return bytes.Compare(x[:], y[:])
	})
	return list, nil
}
