package sqlsource

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// sampleRows is how many rows are counted where only the first few items are wanted.
const sampleRows = 10_000

var errSampled = errors.New("the sample is full")

// A tally counts the copies of each row. It compares rows itself, since GROUP BY would go by collations, and refuses some types.
type tally struct {
	// groupBy is nil unless rows that differ may count as copies.
	groupBy *connector.Expr
	// marked says that values alone tell bytes from text that looks like their base64. Otherwise the types do.
	marked bool
	// distinct has each distinct row once, and groupOf its group, by the row's hash.
	distinct sources.Buffer
	groupOf  compact.Table[*group]
	// byValue has the groups by the hash of what groupBy gives.
	byValue compact.Table[*group]
}

// A group is the rows that make one item.
type group struct {
	// shown is the lowest hash of its rows, so that the same one stands for them in whatever order they come.
	shown  item.Hash
	copies int
}

// readKeyless emits one row for all that are equal, once the last has been counted.
func (s *source) readKeyless(ctx context.Context, query sqldb.Query, sample bool, emit func(connector.Row) error) error {
	t := &tally{groupBy: s.config.GroupBy, marked: s.env.OnlyTyped}
	defer t.distinct.Close()
	rows := 0
	err := s.readWithRetries(ctx, query, func(row connector.Row) error {
		rows++
		if sample && rows > sampleRows {
			return errSampled
		}
		return t.add(row)
	})
	if err != nil && !errors.Is(err, errSampled) {
		return err
	}
	if !sample {
		slog.Info("the table has no key, so an item is a distinct row with all its copies", "source", s.env.Name, "rows", rows, "distinct", t.groupOf.Len())
	}
	return t.distinct.Flush(ctx, func(row connector.Row) error {
		if row.Err != nil {
			return emit(row)
		}
		hash := t.hashOf(row.Raw, row.Types)
		g := t.groupOf.Get(hash)
		if g.shown != hash {
			return nil
		}
		fields := row.Value.(item.Object)
		fields[item.RowField], fields[item.CopiesField] = hash.String(), json.Number(strconv.Itoa(g.copies))
		// The text of an object ends in its brace, and this one has a member.
		row.Raw = fmt.Appendf(row.Raw[:len(row.Raw)-1], `,%q:"%s",%q:%d}`, item.RowField, hash, item.CopiesField, g.copies)
		return emit(row)
	})
}

func (t *tally) add(row connector.Row) error {
	if row.Err == nil && row.Raw == nil {
		row.Raw, row.Err = item.Encode(row.Value)
	}
	if row.Err != nil {
		// Each copy fails by itself.
		return t.distinct.Add(row)
	}
	hash := t.hashOf(row.Raw, row.Types)
	g := t.groupOf.At(hash)
	if *g != nil {
		(*g).copies++
		return nil
	}
	*g = t.groupFor(row, hash)
	(*g).copies++
	return t.distinct.Add(row)
}

// groupFor gives the group of a row that has not come before. One on which groupBy fails is by itself.
func (t *tally) groupFor(row connector.Row, hash item.Hash) *group {
	own := &group{shown: hash}
	if t.groupBy == nil {
		return own
	}
	values, err := t.groupBy.All(row.Value)
	if err != nil {
		return own
	}
	text, err := item.Encode(values)
	if err != nil {
		return own
	}
	g := t.byValue.At(t.hashOf(text, row.Types))
	if *g == nil {
		*g = own
	} else if string(hash[:]) < string((*g).shown[:]) {
		(*g).shown = hash
	}
	return *g
}

// hashOf goes by the text, in which 1.0 is not 1.00.
func (t *tally) hashOf(text []byte, types item.Types) item.Hash {
	hash := item.HashText(string(text))
	if t.marked {
		return hash
	}
	return hash.With(item.HashText(string(types)))
}
