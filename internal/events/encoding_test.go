package events

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

func sampleEntries() []Entry {
	types := item.TypesOf(map[string]string{"a": "bytes"})
	refs := map[string]jsontext.Value{RefName("m", `"1"`): []byte("null"), RefName("m", `"2"`): []byte("7")}
	entries := []Entry{
		{Identity: `"7"`, Version: item.HashText("7"), Payload: []byte("{\"a\":\"\\u00e9\",\n\"b\":1.50}"), Types: types, Tracking: []byte{0, '\n', 0xff}},
		{Identity: `["a","é b"]`, Payload: []byte("5"), Types: types, Refs: refs},
		{Row: 300, Error: item.Fail(item.Invalid, "bad")},
		{Identity: `"8"`, Error: &item.Failure{Category: item.Rejected, Message: "in use", Blocked: true}},
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Entry]()) {
		if field.Type.Kind() == reflect.Bool {
			var entry Entry
			reflect.ValueOf(&entry).Elem().FieldByIndex(field.Index).SetBool(true)
			entries = append(entries, entry)
		}
	}
	return entries
}

func TestEntriesComeBackAsTheyWere(t *testing.T) {
	entries := sampleEntries()
	data := encodeBatch(entries)
	require.True(t, bytes.HasPrefix(data, []byte(format.Prefix)))
	require.Equal(t, 1, bytes.Count(data, []byte(entries[0].Types)), "repeated types are stored once")
	decoded, err := decodeBatch("s", data)
	require.NoError(t, err)
	require.Equal(t, entries, decoded)

	for _, entry := range entries {
		alone := entry.Append(nil)
		require.LessOrEqual(t, len(alone), entry.Size())
		decoded, err := DecodeEntry(alone)
		require.NoError(t, err)
		require.Equal(t, entry, decoded)
	}
}

func TestABatchOfAnotherLengthIsRefused(t *testing.T) {
	data := encodeBatch(sampleEntries())
	for size := range data {
		_, err := decodeBatch("s", data[:size])
		require.Error(t, err, "cut to %d bytes", size)
	}
	_, err := decodeBatch("s", append(data, 0))
	require.ErrorIs(t, err, errDamaged)
}

func TestANewerBatchIsRefused(t *testing.T) {
	_, err := decodeBatch("s", []byte("{\"v\":99,\"items\":0}\n"))
	require.ErrorContains(t, err, "upgrade jetferry")
}

func FuzzDecodeBatch(f *testing.F) {
	f.Add(encodeBatch(sampleEntries()))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := decodeBatch("s", data)
		if err != nil {
			return
		}
		encoded := encodeBatch(entries)
		again, err := decodeBatch("s", encoded)
		require.NoError(t, err)
		require.Equal(t, encoded, encodeBatch(again))
	})
}
