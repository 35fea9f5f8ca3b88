package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testserver"
)

// A mediaServer serves each file with its text as the ETag, and counts the downloads.
type mediaServer struct {
	mu        sync.Mutex
	files     map[string]string
	downloads int
}

func (m *mediaServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	text, found := m.files[r.URL.Path]
	if !found {
		http.NotFound(w, r)
		return
	}
	tag := fmt.Sprintf("%q", text)
	if r.Header.Get("If-None-Match") != tag {
		m.downloads++
	}
	w.Header().Set("ETag", tag)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
}

// change replaces the files, and gives the number of downloads since it was last called.
func (m *mediaServer) change(files map[string]string) (downloads int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files, downloads, m.downloads = files, m.downloads, 0
	return downloads
}

func TestBytesThatChangeUnderOneURLArrive(t *testing.T) {
	t.Parallel()
	const definition = `
migrations:
	m:
		source: {file: {path: source.jsonl}}
		identity: .id
		destinations:
			files: {file: {path: "out/{id}", content: {http: {url: "${MEDIA}/{id}"}}}}
			notes: {map: '{id, at: now}', file: {path: "notes/{id}.json"}}
`
	first, second := map[string]string{"/a": "a1", "/b": "b1"}, map[string]string{"/a": "a1", "/b": "b2"}
	media := &mediaServer{files: first}
	server := testserver.Start(t, media)
	p := newProject(t, definition, "MEDIA="+server.URL)
	p.write("source.jsonl", `{"id":"a"}`+"\n"+`{"id":"b"}`)
	p.jetferry("run").is(0, counts{"created": 2})
	note := p.read("notes/b.json")
	p.jetferry("run").is(0, counts{"unchanged": 2})
	assert.Equal(t, 2, media.change(second))

	p.jetferry("run", "--plan").is(0, counts{"updated": 1, "unchanged": 1})
	assert.Equal(t, "b1", p.read("out/b"))
	p.jetferry("run").is(0, counts{"updated": 1, "unchanged": 1})
	assert.Equal(t, "b2", p.read("out/b"))
	assert.Equal(t, note, p.read("notes/b.json"))
	p.jetferry("verify").is(0, counts{"matching": 2})
	p.jetferry("rollback", "m", "--run", fmt.Sprint(p.latestRun().Number)).exits(0)
	assert.Equal(t, "b1", p.read("out/b"))
	p.jetferry("run").is(0, counts{"updated": 1, "unchanged": 1})

	// Tracking with no receipts, as the first release wrote it, costs one download of each file.
	export := p.jetferry("export").exits(0).stdout
	p.write("export.jsonl", regexp.MustCompile(`,"receipt":"(\\.|[^"])*"`).ReplaceAllString(export, ""))
	require.NoError(t, os.RemoveAll(p.path(".jetferry")))
	p.jetferry("import", "export.jsonl").exits(0)
	media.change(second)
	for range 2 {
		p.jetferry("run").is(0, counts{"unchanged": 2})
	}
	assert.Equal(t, 2, media.change(map[string]string{"/a": "a1"}))

	p.jetferry("run").is(3, counts{"failed": 1, "unchanged": 1})
	assert.Contains(t, p.failure("m").Error.Message, "set `version`")
	assert.Equal(t, "b2", p.read("out/b"))

	media.change(second)
	p.define(strings.Replace(definition, "identity: .id", "identity: .id\n\t\tversion: .", 1))
	p.jetferry("run").exits(0)
	media.change(first)
	p.jetferry("run").is(0, counts{"unchanged": 2})
	assert.Equal(t, "b2", p.read("out/b"))
	p.jetferry("run", "--update").is(0, counts{"updated": 2})
	assert.Equal(t, "b1", p.read("out/b"))
}
