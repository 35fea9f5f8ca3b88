package changelog

import "slices"

// Changes builds those of a Commit in bounded memory, however large the transaction is. Its zero value is empty.
type Changes struct {
	list []Change
	// counts is by table, and past MaxKeys once all its rows count as changed.
	counts map[int]int
}

// Add adds a change, unless all rows of its table count as changed.
func (c *Changes) Add(change Change) {
	if c.counts == nil {
		c.counts = map[int]int{}
	}
	switch count := c.counts[change.Table]; {
	case count > MaxKeys:
	case count == MaxKeys || change.Key == nil:
		c.list = slices.DeleteFunc(c.list, func(other Change) bool { return other.Table == change.Table })
		c.list, c.counts[change.Table] = append(c.list, Change{Table: change.Table}), MaxKeys+1
	default:
		c.list, c.counts[change.Table] = append(c.list, change), count+1
	}
}

// Take gives the changes, and leaves none.
func (c *Changes) Take() []Change {
	list := c.list
	c.list = nil
	clear(c.counts)
	return list
}
