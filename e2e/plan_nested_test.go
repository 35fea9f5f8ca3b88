package e2e

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A tracker keeps issues under the numbers that they bring. An issue lists its notes, which are
// records below it, and asking for those of a missing issue is an error.
type tracker struct {
	mu      sync.Mutex
	records map[string]map[string]any // by path
}

func (a *tracker) notesOf(issue string) []any {
	notes := []any{}
	for _, path := range slices.Sorted(maps.Keys(a.records)) {
		if strings.HasPrefix(path, issue+"/notes/") {
			notes = append(notes, a.records[path])
		}
	}
	return notes
}

func (a *tracker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var body map[string]any
	_ = json.NewDecoder(r.Body).Decode(&body)
	path := r.URL.Path
	issue, isList := strings.CutSuffix(path, "/notes")
	switch {
	case isList && a.records[issue] == nil:
		http.Error(w, "no such issue", http.StatusBadRequest)
	case isList && r.Method == http.MethodPost:
		id := "n" + body["text"].(string)
		a.records[path+"/"+id] = map[string]any{"id": id, "text": body["text"]}
		replyJSON(w, a.records[path+"/"+id])
	case isList:
		replyJSON(w, a.notesOf(issue))
	case r.Method == http.MethodPut:
		a.records[path] = body
	case a.records[path] == nil:
		http.NotFound(w, r)
	case r.Method == http.MethodDelete:
		delete(a.records, path)
	default:
		record := maps.Clone(a.records[path])
		record["notes"] = a.notesOf(path)
		replyJSON(w, record)
	}
}

func TestAPlanOfRecordsBelowOthers(t *testing.T) {
	t.Parallel()
	api := &tracker{records: map[string]map[string]any{
		"/issues/3": {"number": 3, "title": "theirs"}, "/issues/3/notes/nc": {"id": "nc", "text": "c"},
	}}
	server := httptest.NewServer(api)
	defer server.Close()
	state := func() any {
		api.mu.Lock()
		defer api.mu.Unlock()
		return slices.Sorted(maps.Keys(api.records))
	}
	p := newProject(t, `
migrations:
  issues:
    source: {file: {path: issues.jsonl}}
    identity: .number
    destinations:
      api: {http: {url: "${API}/issues/{number}"}}
  notes:
    source: {file: {path: notes.jsonl}}
    identity: .text
    destinations:
      api:
        map: '{issue: ref("issues"; .issue), text}'
        match: [text]
        existing: keep
        http: {url: "${API}/issues/{issue}/notes/{id}", create: {}, find: {url: "${API}/issues/{issue}/notes"}}
`, "API="+server.URL)
	p.lines("issues", `{"number":1,"title":"x"}`, `{"number":2,"title":"y"}`, `{"number":3,"title":"z"}`)
	p.lines("notes", `{"issue":1,"text":"a"}`, `{"issue":2,"text":"b"}`, `{"issue":3,"text":"c"}`)
	p.jetferry("check").exits(0)
	p.asPlanned(state, "run").is(0, counts{"created": 2, "updated": 1}, counts{"created": 2, "unchanged": 1})

	// Someone else's note keeps its issue.
	api.mu.Lock()
	api.records["/issues/2/notes/nd"] = map[string]any{"id": "nd", "text": "d"}
	api.mu.Unlock()
	p.asPlanned(state, "rollback", "--all").is(3, counts{"deleted": 2, "restored": 1}, counts{"deleted": 1, "restored": 1, "failed": 1})
	assert.Equal(t, []string{"/issues/2", "/issues/2/notes/nd", "/issues/3", "/issues/3/notes/nc"}, state())
}
