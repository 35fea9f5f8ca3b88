package kv

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/item"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

// awkward holds what could be taken for the separators of the quick readers.
var awkward = rapid.SampledFrom([]string{"a", "7", "é", `"`, `\`, "}", "{", `},`, `","key":`, `},"sent":"`, `"runs":[`, "sent", "runs", "a b"})

func anyTracking(t *rapid.T) *Tracking {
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
	tracking := &Tracking{V: broker.Format, Identity: id, State: Migrated, Version: item.HashText(text()), New: rare()}
	if rare() {
		tracking.State, tracking.Row, tracking.Error = Failed, 3, &Error{Failure: item.Failure{Category: item.Rejected, Message: text()}, Seq: 9}
	}
	if rare() {
		tracking.Refers = []item.Identity{id}
	}
	if rare() {
		tracking.Uses = []string{Use("m", id.Token())}
	}
	for first := true; first || rare(); first = false {
		r := &Record{
			Destination: "db", Key: object(), Sent: item.HashText(text()), Before: image(), Previous: image(), Unlinked: image(),
			Runs: rapid.SliceOfN(rapid.IntRange(0, 99), 1, 3).Draw(t, "runs"), Doubt: rare(), Undoing: rare(), MayBeAbsent: rare(), Released: rare(),
		}
		for range rapid.IntRange(0, 3).Draw(t, "fields") {
			r.Accept(text(), rapid.Uint64().Draw(t, "hash"))
		}
		if rare() {
			r.Matches = []jsontext.Value{object()}
		}
		if rare() {
			r.Dropped, r.Since, r.Create = []string{text()}, 2, &Create{Token: "t", Sent: time.Unix(1, 0).UTC(), Record: object()}
		}
		tracking.Records = append(tracking.Records, r)
	}
	return tracking
}

func TestTheQuickCodecAgreesWithTheStructTags(t *testing.T) {
	skims := 0
	rapid.Check(t, func(t *rapid.T) {
		tracking := anyTracking(t)
		var b item.Builder
		tracking.Build(&b)
		tagged, err := json.Marshal(tracking)
		require.NoError(t, err)
		require.Equal(t, string(tagged), string(b.Out))

		var decoded Tracking
		require.NoError(t, broker.Decode("test", b.Out, &decoded))
		require.Equal(t, tracking, &decoded)
		if brief := skimmed(b.Out); brief != nil {
			tracking.Records[0].Fields = nil
			require.Equal(t, tracking, brief)
			skims++
		}
	})
	require.Positive(t, skims)
}

func FuzzStoredTracking(f *testing.F) {
	f.Add([]byte(`{"v":1,"identity":"7","state":"migrated","version":"bc1a367aabc619723b9ba16c1d82a88a","records":[{"destination":"db","key":{"id":7},` +
		`"sent":"c52f1b81150e2824b65adcb0687ca807","fields":{"id":"AAAAAAAAAAE -"},"runs":[1]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var quick, tagged Tracking
		brief, parsed := skimmed(data), quick.Parse(string(data))
		if json.Unmarshal(data, &tagged) != nil {
			return
		}
		if parsed && len(tagged.Records) > 0 {
			require.Equal(t, tagged.Identity, quick.Identity)
			require.Equal(t, tagged.Records[0].Sent, quick.Records[0].Sent)
		}
		if brief != nil {
			require.Equal(t, tagged.Identity, brief.Identity)
			require.Equal(t, tagged.Version, brief.Version)
		}
	})
}
