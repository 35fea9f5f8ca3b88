package index

import (
	"context"
	"errors"
	"math"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A highestRow holds a highest, under the name of its measure.
const highestRow = 'h'

// A Measure gives a number for a skimmed item or row. 0 stands for none.
type Measure func(*tracking.Item) int

// A highest is the highest value of a measure up to a position, with an item that had it.
type highest struct {
	Position kv.Position `json:"position"`
	Value    int         `json:"value"`
	Token    string      `json:"token"`
}

func (h *highest) offer(t *tracking.Item, measure Measure) {
	if value := measure(t); value > 0 && value >= h.Value {
		h.Value, h.Token = value, t.Token()
	}
}

// Highest gives the highest value of a measure in all tracking of the run to which the index has caught up. A name must always
// stand for the same measure. It reads all entries only the first time, and when the item that had the highest value has lost it.
func (x *Index) Highest(ctx context.Context, run *kv.Run, name string, measure Measure) (int, error) {
	key := rowKey(nil, highestRow, name)
	var h highest
	err := x.eachRow(key, func(_, value []byte) error { return json.Unmarshal(value, &h) })
	if err != nil || h.Position == x.Position() {
		return h.Value, err
	}
	holds, err := x.raise(ctx, run, &h, measure)
	if err == nil && !holds {
		h = highest{}
		err = x.eachItem(entryRow, math.MaxInt, func(change kv.Change) error {
			h.offer(change.Tracking, measure)
			return nil
		})
		// This row is worth a flush, however small it is.
		x.files.unflushed += maxUnflushed
	}
	if err != nil {
		return 0, err
	}
	h.Position = x.Position()
	data, err := json.Marshal(&h)
	batch := x.files.db.NewBatch()
	return h.Value, errors.Join(err, batch.Set(key, data, nil), x.commit(batch))
}

// raise takes in the segments that follow h's position, and reports whether some item still has its value.
func (x *Index) raise(ctx context.Context, run *kv.Run, h *highest, measure Measure) (holds bool, _ error) {
	if h.Position.Settled == 0 {
		return false, nil
	}
	var skimmer tracking.Skimmer
	err := x.store.Segments(ctx, run, h.Position, func(_ kv.Position, entries []tracking.Entry) error {
		for _, entry := range entries {
			t, err := skimmer.Skim(entry)
			if err != nil {
				return err
			}
			h.offer(t, measure)
		}
		return nil
	})
	if err != nil || h.Value == 0 {
		return true, err
	}
	t, err := x.skim(h.Token)
	return t != nil && measure(t) == h.Value, err
}
