package coord

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// breakDeadlock lets some contenders go on where all wait for each other's match values. Those whose records
// are there go first, since they are found by their keys. If none is there, none can adopt another's.
func (r round) breakDeadlock(ctx context.Context, contenders []*Contender) error {
	var present, absent []*Contender
	for _, c := range contenders {
		if slices.ContainsFunc(c.Wants, func(w *WantedKey) bool { return !w.Match && r.m.heldByOther(w, c) }) {
			continue
		}
		switch there, err := r.m.hasAllRecords(ctx, c.Identity); {
		case err != nil:
			return err
		case there:
			present = append(present, c)
		default:
			absent = append(absent, c)
		}
	}
	free := present
	if free == nil && len(absent) == len(contenders) {
		free = absent
	}
	for _, c := range free {
		c.Decision = Proceed
	}
	if free == nil {
		for _, c := range contenders {
			c.collide(item.Fail(item.Collision, "it and other items each hold values of `match` that another needs; change one of them first"))
		}
	}
	return nil
}

// hasAllRecords reports whether an item has records, and each destination with `match` still has its own.
func (m *Migration) hasAllRecords(ctx context.Context, id item.Identity) (bool, error) {
	tracked := &tracking.Item{Identity: id}
	if err := m.Store.Get(ctx, tracked); err != nil {
		return false, err
	}
	for _, r := range tracked.Held() {
		t := m.Target(r.Destination)
		if t == nil || len(t.Def.Match) == 0 {
			continue
		}
		if r.Create != nil {
			return false, nil
		}
		results, err := t.ReadTracked(ctx, []*tracking.Record{r})
		if err != nil || results[0].Done && results[0].Record == nil {
			return false, err
		}
	}
	return len(tracked.Held()) > 0, nil
}
