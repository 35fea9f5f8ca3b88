package filedest

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func TestAnExistingFileKeepsItsLayout(t *testing.T) {
	const theirs = "\uFEFF{\r\n\t\"z\": \"caf\\u00e9\" ,\r\n\t\"price\": 1.10,\r\n\t\"id\": \"a\"\r\n}"
	everywhere(t, func(s site) {
		s.put("out/a.json", theirs)
		d := s.json("out/{id}.json")
		before := d.read("a")
		d.write(item.Object{"id": "a", "price": 2, "z": "café", "tags": []any{"x"}})
		assert.Equal(s, "\uFEFF{\r\n\t\"z\": \"caf\\u00e9\" ,\r\n\t\"price\": 2,\r\n\t\"id\": \"a\",\r\n\t\"tags\": [\r\n\t\t\"x\"\r\n\t]\r\n}", s.files()["out/a.json"])

		undo := request(before)
		undo.Restore, undo.Unset = true, []string{"tags"}
		d.must(connector.Records.Write, undo)
		assert.Equal(s, map[string]string{"out/a.json": theirs}, s.files())
	})
}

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
		edit := func(text []byte, set item.Object, unset []string) document {
			doc, err := parseDocument(text)
			require.NoError(t, err)
			text, err = doc.edit(set, unset)
			require.NoError(t, err)
			edited, err := parseDocument(text)
			require.NoError(t, err)
			require.Equal(t, connector.Request{Current: doc.record, Record: set, Unset: unset}.Merged(), edited.record)
			return edited
		}
		added := slices.DeleteFunc(slices.Collect(maps.Keys(ours)), func(name string) bool { _, had := theirs[name]; return had })
		require.Equal(t, string(text), string(edit(edit(text, ours, nil).text, theirs, added).text))
		edit(text, nil, slices.Collect(maps.Keys(ours)))
	})
}

func TestWhatIsNoJSONObjectIsNeverOverwritten(t *testing.T) {
	everywhere(t, func(s site) {
		d := s.json("out/{id}")
		for id, text := range map[string]string{"empty": "", "list": "[]", "null": "null", "cut": `{"a":`, "lines": "{}\n{}", "binary": "\xff\xd8"} {
			s.put("out/"+id, text)
			d.rejects(item.Object{"id": id}, "does not hold a JSON object")
			assert.Equal(s, text, s.files()["out/"+id])
		}
	})
}

func TestALostReplyIsRetriedAndReportedAsUnsure(t *testing.T) {
	s := inS3(t)
	var lost atomic.Bool
	s.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && !lost.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
	result := s.json("{id}").apply(connector.Records.Write, request(item.Object{"id": "a"}))
	assert.Equal(t, connector.Result{Done: true, Record: item.Object{"id": "a"}, Unsure: true}, result)
}

func TestAMissingBucketStopsTheRun(t *testing.T) {
	s := inS3(t)
	d := s.build(`file: {path: "s3://absent/{id}?endpoint=` + s.server.Endpoint + `"}`).(connector.Direct)
	_, err := d.Read(t.Context(), []connector.Request{request(item.Object{"id": "a"})})
	assert.ErrorContains(t, err, "create the bucket")
}
