package tracking

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

// awkward holds what could be taken for the separators of Skim.
var awkward = rapid.SampledFrom([]string{"a", "7", "é", `"`, `\`, "}", "{", `},`, `","key":`, `},"sent":"`, `"runs":[`, "sent", "runs", "a b"})

func anyTracking(t *rapid.T) *Item {
	rare := func() bool { return rapid.IntRange(0, 24).Draw(t, "rare") == 24 }
	text := func() string { return awkward.Draw(t, "text") }
	object := func() jsontext.Value {
		data, err := item.Encode(item.Object{text(): text(), "id": item.Object{"id": 1, "x": item.Object{}, "sent": text()}[rapid.SampledFrom([]string{"id", "id", "x", "sent"}).Draw(t, "kind")]})
		require.NoError(t, err)
		return data
	}
	image := func() *Image {
		if !rare() {
			return nil
		}
		return &Image{Values: map[string]jsontext.Value{text(): object()}, Absent: []string{text()}}
	}
	id, err := item.NewIdentity(text())
	require.NoError(t, err)
	tracked := &Item{V: format.Current, Identity: id, State: Migrated, Version: item.HashText(text()), New: rare()}
	if rare() {
		tracked.State, tracked.Row, tracked.Error = Failed, 3, &Error{Failure: item.Failure{Category: item.Rejected, Message: text()}, Seq: 9}
	}
	if rare() {
		tracked.Refers = []item.Identity{id}
	}
	if rare() {
		tracked.Uses = []string{Use("m", id.Token())}
	}
	for first := true; first || rare(); first = false {
		r := &Record{
			Destination: "db", Key: object(), Sent: item.HashText(text()), Before: image(), Previous: image(), Unlinked: image(),
			Runs: rapid.SliceOfN(rapid.IntRange(0, 99), 1, 3).Draw(t, "runs"), State: Written,
		}
		if rare() {
			r.State = rapid.SampledFrom(stored).Draw(t, "state")
		}
		for range rapid.IntRange(0, 3).Draw(t, "fields") {
			r.Accept(text(), rapid.Uint64().Draw(t, "hash"))
		}
		if rapid.Bool().Draw(t, "seen") {
			r.Filled, r.View, r.Receipt = rapid.SliceOfN(awkward, 0, 2).Draw(t, "filled"), text(), text()
		}
		if rare() {
			r.NoteAltered(text(), text(), item.Object{})
		}
		if rare() {
			r.Displaced, r.Sending, r.Absence, r.Remade = image(), object(), text(), 3
		}
		if rare() {
			r.Matches = []jsontext.Value{object()}
		}
		if rare() {
			r.Ignored, r.Since, r.Create = []string{text()}, 2, &OpenCreate{Token: "t", Sent: time.Unix(1, 0).UTC(), Record: object()}
		}
		tracked.Records = append(tracked.Records, r)
	}
	return tracked
}

func TestAppendJSONAndSkimAgreeWithTheStructTags(t *testing.T) {
	skims, several, referring := 0, 0, 0
	rapid.Check(t, func(t *rapid.T) {
		tracked := anyTracking(t)
		data, err := tracked.AppendJSON(nil)
		require.NoError(t, err)
		tagged, err := json.Marshal(tracked)
		require.NoError(t, err)
		require.Equal(t, string(tagged), string(data))

		var decoded Item
		require.NoError(t, json.Unmarshal(data, &decoded))
		require.Equal(t, tracked, &decoded)
		if brief := Skim(data); brief != nil {
			for _, r := range tracked.Records {
				r.Fields, r.Altered, r.Opaque, r.Filled, r.View, r.Receipt, r.Ignored = nil, nil, nil, nil, "", "", nil
			}
			require.Equal(t, tracked, brief)
			skims++
			several += len(brief.Records) - 1
			referring += len(brief.Uses)
		}
	})
	require.Positive(t, skims)
	require.Positive(t, several)
	require.Positive(t, referring)
}

func FuzzStoredTracking(f *testing.F) {
	f.Add([]byte(`{"v":1,"identity":"7","state":"migrated","version":"bc1a367aabc619723b9ba16c1d82a88a","records":[{"destination":"db","key":{"id":7},` +
		`"sent":"c52f1b81150e2824b65adcb0687ca807","fields":{"id":"AAAAAAAAAAE -"},"runs":[1]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var tagged Item
		brief := Skim(data)
		if json.Unmarshal(data, &tagged) != nil {
			return
		}
		if brief != nil {
			require.Equal(t, tagged.Identity, brief.Identity)
			require.Equal(t, tagged.Version, brief.Version)
		}
	})
}
