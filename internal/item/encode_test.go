package item

import (
	"encoding/json"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestARowIsEncodedAlikeAfterAnyOther(t *testing.T) {
	names := rapid.SampledFrom([]string{"a", "b", "c", "d", "é", "\"\n"})
	rapid.Check(t, func(t *rapid.T) {
		var e encoder
		for _, row := range rapid.SliceOfN(rapid.MapOfN(names, values(1), minRow-1, minRow+1), 2, 6).Draw(t, "rows") {
			// The standard library sorts names too, and Compact spells its strings in the shortest way.
			want, err := json.Marshal(row)
			require.NoError(t, err)
			require.NoError(t, (*jsontext.Value)(&want).Compact(jsontext.PreserveRawStrings(false)))
			got, err := e.encode(row)
			require.NoError(t, err)
			require.Equal(t, string(want), string(got))
		}
	})
}
