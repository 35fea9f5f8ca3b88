package template

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
)

func TestMatchFindsTheFields(t *testing.T) {
	for _, c := range []struct {
		template, text string
		want           map[string]string
	}{
		{"u-{id}.json", "u-a.json.json", map[string]string{"id": "a.json"}},
		{"{id}/{id}-{name}", "a-b/a-b-c-d", map[string]string{"id": "a-b", "name": "c-d"}},
		{"{+path}/x", "a/x/b/x", map[string]string{"path": "a/x/b"}},
		{"{id}.json", "a/b.json", nil},
		{"{id}.json", ".json", nil},
		{"{id}/{id}", "a/b", nil},
	} {
		fields, ok := Parse(c.template).Match(c.text)
		require.Equal(t, c.want != nil, ok, c)
		if ok {
			assert.Equal(t, c.want, fields)
		}
	}
}

func FuzzMatchUndoesTail(f *testing.F) {
	f.Add("a-b", "c/d.json")
	f.Fuzz(func(t *testing.T, a, b string) {
		template := Parse("{a}-{+b}/{a}.json")
		text, err := template.Tail(item.Object{"a": a, "b": b}, EscapeURL)
		if err != nil || len(text) > 1024 {
			return
		}
		fields, ok := template.Match(text)
		require.True(t, ok)
		require.Equal(t, text, fields["a"]+"-"+fields["b"]+"/"+fields["a"]+".json")
	})
}
