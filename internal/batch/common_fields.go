package batch

import (
	"maps"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// noteRevealedFields finds the fields that a new `record` or `read` may have made visible: those that all
// the records of the batch have. Nobody has filled those in.
func noteRevealedFields(t *coord.Target, changes []*change) {
	var common item.Object
	underNewView := filter(changes, func(c *change) bool {
		prior := c.step.Prior
		return prior != nil && prior.View != t.View && prior.Filled != nil && c.wasFound()
	})
	for i, c := range underNewView {
		if i == 0 {
			common = maps.Clone(c.request.Current)
		}
		maps.DeleteFunc(common, func(name string, _ any) bool { return tracking.Empty(c.request.Current[name]) })
		c.revealed = common
	}
}

// minAltered is how many writes in doubt must show a field altered for that to be the destination's doing.
const minAltered = 3

// noteCommonAlterations finds the fields that the destination altered in the writes of a killed run, which had no
// time to record that. They have many values, where one edit of many records would give them all the same.
func noteCommonAlterations(changes []*change) {
	values := map[string]map[uint64]bool{}
	inDoubt := filter(changes, func(c *change) bool { return c.step.Prior != nil && c.step.Prior.Sending != nil && c.wasFound() })
	for i, c := range inDoubt {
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
