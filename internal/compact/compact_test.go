package compact_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
)

func TestATableAgreesWithAMap(t *testing.T) {
	key := func(n int) item.Hash {
		h := item.HashText(strconv.Itoa(n))
		// Some keys share their first bits, at either end of the slots.
		if n%50 < 2 {
			copy(h[:], slices.Repeat([]byte{byte(-(n % 50))}, 4))
		}
		return h
	}
	var table compact.Table[int]
	want, random := map[int]int{}, rand.New(rand.NewPCG(1, 2))
	var order []int
	require.Zero(t, table.Get(key(0)))
	first := table.At(key(-7))
	for range 20_000 {
		n := random.IntN(10_000)
		require.Equal(t, want[n], table.Get(key(n)))
		want[n]++
		if want[n] == 1 {
			order = append(order, n)
		}
		*table.At(key(n))++
	}
	*first = -1
	values := []int{-1}
	for _, n := range order {
		values = append(values, want[n])
	}
	require.Equal(t, values, slices.Collect(table.Values()))
}

func TestTextsComeBackWhole(t *testing.T) {
	var texts compact.Texts
	want, random := map[compact.Text]string{}, rand.New(rand.NewPCG(1, 2))
	for i := range 3000 {
		text := strings.Repeat(strconv.Itoa(i), random.IntN(60))
		if i%500 == 0 {
			text = strings.Repeat("é", 32_760+i/100)
		}
		want[texts.Add([]byte(text))] = text
	}
	require.Greater(t, len(want), 2900)
	for at, text := range want {
		require.Equal(t, text, string(texts.Get(at)))
	}
}
