package tracking

import (
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/jetferry/jetferry/internal/item"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

var awkward = rapid.SampledFrom([]string{"a", "7", "é", `"`, `\`, "}", "a b", strings.Repeat("long", 40)})

func anyTracking(t *rapid.T) *Item {
	rare := func() bool { return rapid.IntRange(0, 5).Draw(t, "rare") == 5 }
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
	tracked := &Item{Stored: true, Identity: id, State: Migrated, Version: item.HashText(text()), New: rare()}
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
			r.Linked, r.Remembered, r.Revised, r.Task = rare(), object(), 4, text()
			r.Referred = &References{Refers: []item.Identity{`"a"`}, Uses: []string{"m.b"}}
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

func TestAnItemComesBackFromItsEntryAndFromItsJSON(t *testing.T) {
	set := map[string]bool{"Item.V": true}
	var skimmer Skimmer
	noteSet := func(value reflect.Value) {
		for field, member := range value.Fields() {
			name := value.Type().Name() + "." + field.Name
			set[name] = set[name] || !member.IsZero()
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		tracked := anyTracking(t)
		noteSet(reflect.ValueOf(*tracked))
		noteSet(reflect.ValueOf(*tracked.Records[0]))

		data, err := tracked.AppendEntry(nil)
		require.NoError(t, err)
		entry := Entry(data)
		decoded, err := entry.Decode()
		require.NoError(t, err)
		require.Equal(t, tracked, decoded)
		require.Equal(t, tracked.Token(), entry.Token())
		_, err = entry[:rapid.IntRange(0, len(entry)-1).Draw(t, "cut")].Decode()
		require.Error(t, err)

		text, err := json.Marshal(tracked)
		require.NoError(t, err)
		exported := &Item{Stored: true}
		require.NoError(t, json.Unmarshal(text, exported))
		exported.V = 0
		require.Equal(t, tracked, exported)

		for _, r := range tracked.Records {
			r.Fields, r.Altered, r.Filled = nil, nil, nil
			for _, image := range []*Image{r.Before, r.Previous, r.Unlinked} {
				if image != nil {
					*image = Image{}
				}
			}
		}
		skimmed, err := entry.Skim()
		require.NoError(t, err)
		require.Equal(t, tracked, skimmed)
		skimmed, err = skimmer.Skim(entry)
		require.NoError(t, err)
		require.Equal(t, tracked, skimmed)
	})
	for name, wasSet := range set {
		require.True(t, wasSet, "anyTracking never sets %s, so nothing shows that an entry holds it", name)
	}
}

func FuzzEntry(f *testing.F) {
	for seed := range 8 {
		data, err := rapid.Custom(anyTracking).Example(seed).AppendEntry(nil)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		token := Entry(data).Token()
		skimmed, skimErr := Entry(data).Skim()
		decoded, err := Entry(data).Decode()
		if err != nil {
			return
		}
		require.NoError(t, skimErr)
		require.Equal(t, token, skimmed.Token())
		data, err = decoded.AppendEntry(nil)
		require.NoError(t, err)
		again, err := Entry(data).Decode()
		require.NoError(t, err)
		require.Equal(t, token, again.Token())
		require.Len(t, again.Records, len(decoded.Records))
	})
}
