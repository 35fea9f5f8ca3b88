package index

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/tracking"
)

func TestTheHighestValueIsThatOfAllTracking(t *testing.T) {
	number := func(key string) int {
		n, _ := strconv.Atoi(key)
		return n
	}
	measure := func(t *tracking.Item) (n int) {
		for _, record := range t.Records {
			key, _ := strconv.Unquote(string(record.Key))
			n = number(key)
		}
		return n
	}
	r, random := newRig(t, Place{t.TempDir(), "m"}), rand.New(rand.NewPCG(1, 2))
	r.fill("k")
	for range 40 {
		for range random.IntN(3) {
			r.put(map[string]string{strconv.Itoa(random.IntN(3)): []string{"", "k", "1", "2", "3", "4"}[random.IntN(6)]})
		}
		want := 0
		for _, key := range r.keys {
			want = max(want, number(key))
		}
		x := r.borrow()
		got, err := x.Highest(t.Context(), r.latest(), "number", measure)
		x.Close()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}
