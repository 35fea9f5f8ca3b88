package batch

import (
	"maps"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// noteRevealedFields finds the fields that a new `record` or `read` may have brought to light: those that
// all the records of the batch have. They were not filled in by anyone.
func noteRevealedFields(t *coord.Target, changes []*change) {
	var common item.Object
	var viewedAnew []*change
	for _, c := range changes {
		if c.step.Prior != nil && c.step.Prior.View != t.View && c.step.Prior.Filled != nil && !c.gone() && c.reads() {
			viewedAnew = append(viewedAnew, c)
		}
	}
	for i, c := range viewedAnew {
		if i == 0 {
			common = maps.Clone(c.request.Current)
		}
		maps.DeleteFunc(common, func(name string, _ any) bool { return tracking.Empty(c.request.Current[name]) })
		c.revealed = common
	}
}

// minAltered is how many writes in doubt must show a field altered for that to be the destination's doing.
const minAltered = 3

// noteCommonAlterations finds the fields that the destination has altered in the writes of a killed run, before any had
// shown that it does. An edit of many records at once would give them all one value.
func noteCommonAlterations(changes []*change) {
	values := map[string]map[uint64]bool{}
	var inDoubt []*change
	for i, c := range changes {
		if c.step.Prior == nil || c.step.Prior.Sending == nil || c.gone() || !c.reads() {
			continue
		}
		inDoubt = append(inDoubt, c)
		for _, name := range c.step.Prior.Unexplained(c.request.Current) {
			value := tracking.FieldHash(c.request.Current, name)
			if c.step.Prior.SentEmpty(name) {
				// A default is the same in every record.
				value = uint64(i)
			}
			if values[name] == nil {
				values[name] = map[uint64]bool{}
			}
			values[name][value] = true
		}
	}
	for name, seen := range values {
		for _, c := range inDoubt {
			if len(seen) >= minAltered {
				c.opaque = append(c.opaque, name)
			}
		}
	}
}
