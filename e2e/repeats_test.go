package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExactRepeatsAreCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":"a"},{"id":"b"},{"id":"a"},{"id":"a"},{"id":"b"}]`)
	r.jetferry("run").is(0, counts{"read": 2, "created": 2, "repeats": 3})
	r.jetferry("run", "--id", "b").is(0, counts{"read": 1, "unchanged": 1, "repeats": 1})
	assert.Contains(t, r.start("jetferry", "run").wait().exits(0).stdout, "2 read, 2 unchanged, 3 repeats\n  Repeats are exact copies")
}
