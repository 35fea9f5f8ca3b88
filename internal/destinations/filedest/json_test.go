package filedest

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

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
