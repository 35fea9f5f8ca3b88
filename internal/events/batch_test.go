package events

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
)

func TestABatchStoresRepeatedTypesOnce(t *testing.T) {
	types := item.TypesOf(map[string]string{"a": "bytes"})
	entries := []Entry{
		{Identity: `"7"`, Payload: []byte(`{"a":"\u00e9","b":1.50}`), Types: types, Known: true, Tracking: []byte(`{"v":1}`)},
		{Identity: `["a","é b"]`, Payload: []byte("5"), Types: types, Refs: map[string]jsontext.Value{RefName("m", `"1"`): []byte("null")}},
		{Identity: `"8"`, Payload: []byte("null"), Types: types, Prune: true},
		{Row: 3, Error: item.Fail(item.Invalid, "bad")},
	}
	data, err := encodeBatch(entries)
	require.NoError(t, err)
	require.Equal(t, `{"v":1,"items":[`+
		`{"identity":"7","payload":{"a":"\u00e9","b":1.50},"types":"{\"a\":\"bytes\"}","known":true,"tracking":{"v":1}},`+
		`{"identity":["a","é b"],"payload":5,"types":"=","refs":{"m \"1\"":null}},`+
		`{"identity":"8","payload":null,"types":"=","prune":true},`+
		`{"row":3,"error":{"category":"invalid","message":"bad"}}]}`, string(data))

	var stored storedBatch
	require.NoError(t, json.Unmarshal(data, &stored))
	stored.expandTypes()
	require.Equal(t, entries, stored.Entries)
}
