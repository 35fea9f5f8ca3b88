package sqldb

import (
	"encoding/json"
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"0", "-0", "007", "+.5", "5.", "1e3", "-1.50E-2", "1e", ".", "--1", "1_0", "0x10", "1e999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, ok := parseNumber(text)
		if !ok || max(n.exponent, -n.exponent) > 1000 {
			return
		}
		want, valid := new(big.Rat).SetString(text)
		require.True(t, valid)
		got, _ := new(big.Rat).SetString(n.String())
		assert.Zero(t, want.Cmp(got), n.String())
		assert.True(t, IsJSONNumber(n.String()))
		assert.Equal(t, json.Valid([]byte(text)), IsJSONNumber(text))
	})
}
