package index

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/tracking"
)

func TestAnIndexThatStaysOpenGivesNoOutdatedEntry(t *testing.T) {
	r := newRig(t, Place{t.TempDir(), "m"})
	x := r.open()
	defer x.Close()
	tokens := []string{"1", "bulk7"}
	compact := func() {
		r.fill("k")
		r.put(map[string]string{"1": "d"})
		r.fill("l")
		compacted, err := r.store.Compact(t.Context(), r.latest())
		require.NoError(t, err)
		require.NotZero(t, compacted.Ledger.Era)
	}
	put := func(key string) func() { return func() { r.put(map[string]string{"1": key}) } }
	for _, change := range []func(){put("a"), put("f"), put(""), put("b"), func() { r.fill("j") }, put("c"), put(""), compact} {
		x.Rest()
		for _, token := range tokens {
			_, err := x.Get(token)
			require.NoError(t, err)
		}
		change()
		r.check(x, tokens, []string{"a", "b", "c", "d"})
	}
}

func TestRecentEntriesAreBounded(t *testing.T) {
	var recent recentEntries
	entry := make(tracking.Entry, maxRecentBytes/4)
	for i := range 20 {
		recent.put(strconv.Itoa(i), entry)
		assert.LessOrEqual(t, len(recent.byToken), 5)
	}
	assert.NotNil(t, recent.get("19"))
}
