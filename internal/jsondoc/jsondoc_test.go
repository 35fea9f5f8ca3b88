package jsondoc

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/jetferry/jetferry/internal/item"
)

func TestAnEditMergesAndCanBeUndone(t *testing.T) {
	values := []any{nil, true, "", `a,"}`, json.Number("1.0"), json.Number("1"), []any{}, item.Object{"b": []any{"é", item.Object{}}}}
	records := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", `"`, "{,", "é", ""}), rapid.SampledFrom(values))
	rapid.Check(t, func(t *rapid.T) {
		theirs, ours := records.Draw(t, "theirs"), records.Draw(t, "ours")
		text, err := json.Marshal(theirs)
		if indent := rapid.SampledFrom([]string{"", "  ", "\t"}).Draw(t, "indent"); indent != "" {
			text, err = json.MarshalIndent(theirs, "", indent)
		}
		require.NoError(t, err)
		edit := func(text []byte, set item.Object, unset []string) Document {
			doc, err := Parse(text)
			require.NoError(t, err)
			text, err = doc.Edit(set, unset)
			require.NoError(t, err)
			edited, err := Parse(text)
			require.NoError(t, err)
			want := maps.Clone(doc.Record)
			maps.Copy(want, set)
			maps.DeleteFunc(want, func(name string, _ any) bool { return slices.Contains(unset, name) })
			require.Equal(t, want, edited.Record)
			return edited
		}
		added := slices.DeleteFunc(slices.Collect(maps.Keys(ours)), func(name string) bool { _, had := theirs[name]; return had })
		require.Equal(t, string(text), string(edit(edit(text, ours, nil).text, theirs, added).text))
		edit(text, nil, slices.Collect(maps.Keys(ours)))
	})
}
