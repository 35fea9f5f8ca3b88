package coord

import (
	"context"
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// vacantKeys gives, by destination, the auto-increment keys that no record had before jetferry could raise the counter.
// It asks anew only while jetferry has created nothing there, so a migration that only updates goes on adopting new records.
func (l *Leader) vacantKeys(ctx context.Context, created map[string]bool) (map[string][][2]int64, error) {
	earlier, vacant := l.Run.State, map[string][][2]int64{}
	for _, t := range l.Migration.Targets {
		mayHaveRaised := created[t.Name] || l.afterCrash
		if ranges := earlier.Vacant[t.Name]; ranges != nil && mayHaveRaised && t.SharesWith(earlier, t.Name) {
			vacant[t.Name] = ranges
			continue
		}
		counter, counts := t.Connector.(connector.Counter)
		if !counts || t.Def.Owned {
			continue
		}
		err := t.Attempt(ctx, func() (err error) {
			vacant[t.Name], err = counter.Vacant(ctx)
			return err
		})
		if err != nil {
			return nil, t.WrapError(err)
		}
		if vacant[t.Name] == nil {
			delete(vacant, t.Name)
		}
	}
	return vacant, nil
}

// mayHaveUntrackedWrites reports whether a run may have raised a counter with a write that left no tracking.
func mayHaveUntrackedWrites(run *kv.Run) bool {
	return run.Kind != kv.Rollback && (run.Phase == kv.Discovering || run.Phase != kv.Done && run.Counts.Read > 0)
}

// MadeSince reports whether a record has an auto-increment key that was vacant when the migration began.
func (t *Target) MadeSince(run *kv.Run, record item.Object) bool {
	ranges := run.State.Vacant[t.Name]
	if ranges == nil || len(t.Traits.Key) != 1 || slices.Contains(run.UnderParent, t.Name) {
		return false
	}
	digits, _ := item.NumberText(record[t.Traits.Key[0]])
	key, err := strconv.ParseInt(digits, 10, 64)
	return err == nil && slices.ContainsFunc(ranges, func(r [2]int64) bool { return r[0] <= key && key <= r[1] })
}
