package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/s3/s3test"
	"github.com/jetferry/jetferry/internal/testserver"
)

// A fileSite is a project that writes below out/, on disk or in a bucket.
type fileSite struct {
	*project
	s3 *s3test.Server
}

// onDiskAndInS3 runs a test of one file destination. In its settings, ${OUT} is the folder.
func onDiskAndInS3(t *testing.T, settings string, test func(*testing.T, fileSite)) {
	t.Parallel()
	definition := `
migrations:
	m:
		source: {file: {path: source.jsonl}}
		identity: .id
		destinations:
			files: {retries: 20, file: {timeout: 1s, ` + settings + `}}
`
	t.Run("disk", func(t *testing.T) {
		t.Parallel()
		p := newProject(t, definition, "OUT=out")
		require.NoError(t, os.MkdirAll(p.path("out/empty"), 0o755))
		test(t, fileSite{project: p})
	})
	t.Run("s3", func(t *testing.T) {
		t.Parallel()
		s3 := s3test.Start(t)
		test(t, fileSite{newProject(t, definition, append(s3.Env(), "OUT=s3://test/out")...), s3})
	})
}

func (s fileSite) put(name, text string) {
	if s.s3 != nil {
		s.s3.Put("out/"+name, []byte(text))
	} else {
		s.write("out/"+name, text)
	}
}

// all lists everything below out/. A folder's name ends with a slash.
func (s fileSite) all() map[string]string {
	all := map[string]string{}
	if s.s3 != nil {
		for key, text := range s.s3.Objects() {
			all[strings.TrimPrefix(key, "out/")] = text
		}
		return all
	}
	out := os.DirFS(s.path("out"))
	require.NoError(s.t, fs.WalkDir(out, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			// Elsewhere the folders that a run made may stay.
			if runtime.GOOS == "linux" {
				all[name+"/"] = ""
			}
			return err
		}
		data, err := fs.ReadFile(out, name)
		all[name] = string(data)
		return err
	}))
	return all
}

// files leaves out folders and saved copies, but not what a run failed to clear away.
func (s fileSite) files() map[string]string {
	files := s.all()
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "/") || strings.Contains(name, "/saved/") })
	return files
}

const crashFiles = 60

// crash runs the crash test over files called <id>/file. nameIn reads the name that one holds.
func (s fileSite) crash(t *testing.T, target crashTarget, nameIn func(text string) string) {
	for id := 3; id <= crashFiles; id += 3 {
		s.put(fmt.Sprint(id, "/file"), fmt.Sprintf("{\n  \"price\": 1.50,\n  \"name\": \"theirs\",\n  \"id\": %d\n}", id))
	}
	target.project, target.items, target.rounds = s.project, crashFiles, 4
	target.snapshot = func() string { return fmt.Sprint(s.all()) }
	target.names = func() map[int]string {
		names := map[int]string{}
		for name, text := range s.files() {
			var id int
			_, err := fmt.Sscanf(name, "%d/file", &id)
			require.NoError(t, err, "%s was left behind", name)
			names[id] = nameIn(text)
		}
		return names
	}
	if s.s3 != nil {
		// Most kills come at a write, which then lands although its sender is dead.
		target.arm = func(random *rand.Rand, kill func()) bool {
			var writes atomic.Int32
			fatal := random.Int32N(crashFiles) + 1
			s.s3.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if (r.Method == http.MethodPut || r.Method == http.MethodDelete) && writes.Add(1) == fatal {
					kill()
				}
				next.ServeHTTP(w, r)
			})
			return random.IntN(4) > 0
		}
	}
	crashTest(t, target)
}

func TestCrashOverJSONFiles(t *testing.T) {
	onDiskAndInS3(t, `path: "${OUT}/{id}/file"`, func(t *testing.T, s fileSite) {
		s.crash(t, crashTarget{}, func(text string) string {
			var record struct{ Name string }
			require.NoError(t, json.Unmarshal([]byte(text), &record))
			return record.Name
		})
	})
}

func TestCrashOverContent(t *testing.T) {
	const tail = "\x00\xff and the end"
	onDiskAndInS3(t, `path: "${OUT}/{id}/file", content: {file: {path: "in/{name}"}}`, func(t *testing.T, s fileSite) {
		s.crash(t, crashTarget{prepare: func(names map[int]string) {
			for _, name := range names {
				s.write("in/"+name, name+tail)
			}
		}}, func(text string) string {
			require.True(t, strings.HasSuffix(text, tail), text)
			return strings.TrimSuffix(text, tail)
		})
	})
}

func TestJSONFilesRunRollBackAndRunAgain(t *testing.T) {
	onDiskAndInS3(t, `path: "${OUT}/{id}.json"`, func(t *testing.T, s fileSite) {
		s.put("1.json", `{ "name": "theirs", "price": 1.50 }`)
		s.put("2.json", "not JSON")
		before := s.all()
		s.write("source.jsonl", `{"id":1,"name":"one"}`+"\n"+`{"id":2}`+"\n"+`{"id":"../x","n":9007199254740993}`+"\n")
		for range 2 {
			s.jetferry("run").is(3, counts{"created": 1, "updated": 1, "failed": 1})
			assert.Contains(t, s.failure("m").Error.Message, "does not hold a JSON object")
			assert.Equal(t, map[string]string{
				"1.json":      `{ "name": "one", "price": 1.50, "id": 1 }`,
				"2.json":      "not JSON",
				"..%2Fx.json": `{"id":"../x","n":9007199254740993}` + "\n",
			}, s.files())
			s.jetferry("rollback", "m").is(0, counts{"deleted": 1, "restored": 1})
			assert.Equal(t, before, s.all())
		}
	})
}

func TestContentIsCopiedOnceAndEveryRunCanBeUndone(t *testing.T) {
	onDiskAndInS3(t, `path: "${OUT}/{+to}", content: {http: {url: "{+url}", origins: ["${CMS}"]}}`, func(t *testing.T, s fileSite) {
		var asked sync.Map
		cms := testserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", `"1"`)
			if r.Header.Get("If-None-Match") == `"1"` {
				w.WriteHeader(http.StatusNotModified)
				return
			}
			if _, again := asked.LoadOrStore(r.URL.Path, true); again {
				t.Errorf("%s was fetched again", r.URL.Path)
			}
			fmt.Fprint(w, r.URL.Path)
		}))
		s.project = s.with("CMS=" + cms.URL)
		source := func(a, b, version string) {
			s.write("source.jsonl", fmt.Sprintf(`{"id":1,"to":%[1]q,"url":"%[3]s/a%[4]s"}`+"\n"+`{"id":2,"to":%[2]q,"url":"%[3]s/b%[4]s"}`, a, b, cms.URL, version))
		}
		undoLatest := func() { s.jetferry("rollback", "m", "--run", fmt.Sprint(s.latestRun().Number)).exits(0) }
		s.put("a", "theirs")
		before, first := s.all(), map[string]string{"a": "/a1", "new/b": "/b1"}

		source("a", "new/b", "1")
		s.jetferry("run").is(0, counts{"created": 1, "updated": 1})
		s.jetferry("run").is(0, counts{"unchanged": 2})
		assert.Equal(t, first, s.files())

		source("a", "new/b", "2")
		s.jetferry("run").is(0, counts{"updated": 2})
		undoLatest()
		assert.Equal(t, first, s.files())

		source("moved/a", "moved/b", "3")
		s.jetferry("run").is(0, counts{"updated": 2})
		assert.Equal(t, map[string]string{"a": "theirs", "moved/a": "/a3", "moved/b": "/b3"}, s.files())
		undoLatest()
		assert.Equal(t, first, s.files())

		// A command aimed at the wrong tracking must not take the saved copies.
		kept := s.all()
		s.jetferry("rollback", "m", "--namespace", "other").is(0, counts{})
		s.jetferry("forget", "m", "--yes", "--namespace", "other").exits(0)
		assert.Equal(t, kept, s.all())

		s.put("a", "edited by hand")
		s.jetferry("rollback", "m").is(3, counts{"deleted": 1, "failed": 1})
		assert.Equal(t, "conflict", s.failure("m").Error.Category)
		s.jetferry("rollback", "m", "--force").is(0, counts{"restored": 1})
		assert.Equal(t, before, s.all())

		source("a", "new/b", "4")
		s.jetferry("run").is(0, counts{"created": 1, "updated": 1})
		s.jetferry("forget", "m", "--yes").exits(0)
		assert.NotContains(t, fmt.Sprint(s.all()), ".jetferry-files")
		assert.Equal(t, map[string]string{"a": "/a4", "new/b": "/b4"}, s.files())
	})
}
