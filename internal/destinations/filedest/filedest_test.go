package filedest

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3/s3test"
	"github.com/jetferry/jetferry/internal/sources/filesource"
)

// A site is a project folder, with the destination's files in it or in a bucket.
type site struct {
	*testing.T
	dir    string
	server *s3test.Server
}

func onDisk(t *testing.T) site { return site{T: t, dir: t.TempDir()} }
func inS3(t *testing.T) site   { return site{t, t.TempDir(), s3test.Start(t)} }

func everywhere(t *testing.T, test func(site)) {
	t.Run("local", func(t *testing.T) { test(onDisk(t)) })
	t.Run("s3", func(t *testing.T) { test(inS3(t)) })
}

func (s site) path(pattern string) string {
	if s.server != nil {
		return s.server.URL(pattern)
	}
	return pattern
}

func (s site) parse(settings string) (*definition.Destination, error) {
	text := "migrations: {m: {source: {file: {path: in.csv}}, identity: .id, destinations: {d: {" + settings + "}}}}"
	f, err := registry.Parse(filepath.Join(s.dir, "jetferry.yaml"), []byte(text), os.LookupEnv)
	if err != nil {
		return nil, err
	}
	return f.Migrations[0].Destinations[0], nil
}

func (s site) build(settings string) connector.Destination {
	parsed, err := s.parse(settings)
	require.NoError(s, err)
	d, err := parsed.Open(connector.Standalone(parsed.Options()))
	require.NoError(s, err)
	s.Cleanup(func() { assert.NoError(s, d.Close()) })
	return d
}

func (s site) json(pattern string) subject {
	return subject{s.T, s.build(fmt.Sprintf("file: {path: %q}", s.path(pattern)))}
}

func (s site) put(name, text string) {
	if s.server != nil {
		s.server.Put(name, []byte(text))
		return
	}
	require.NoError(s, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o777))
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o666))
}

// files gives every plain file, hidden ones too.
func (s site) files() map[string]string {
	if s.server != nil {
		return s.server.Objects()
	}
	files := map[string]string{}
	require.NoError(s, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(s.dir, name))
		files[name] = string(data)
		return err
	}))
	return files
}

func (s site) visible() map[string]string {
	files := s.files()
	for name := range files {
		if strings.Contains(name, hiddenFolder+"/") {
			delete(files, name)
		}
	}
	return files
}

// A subject calls a destination as the engine does.
type subject struct {
	*testing.T
	d connector.Destination
}

type method func(connector.Records, context.Context, []connector.Request) ([]connector.Result, error)

func request(record item.Object) connector.Request {
	return connector.Request{Key: item.Object{"id": record["id"]}, Record: record}
}

// apply reads and then changes one record. A failure to read is the result.
func (s subject) apply(call method, r connector.Request) connector.Result {
	s.Helper()
	records, direct := s.d.(connector.Records)
	if !direct {
		tx, err := s.d.(connector.Transactional).Begin(s.Context())
		require.NoError(s, err)
		defer func() { require.NoError(s, tx.Commit(s.Context())) }()
		records = tx
	}
	results, err := records.Read(s.Context(), []connector.Request{r})
	require.NoError(s, err)
	r.Current = results[0].Record
	if results[0].Failure == nil {
		results, err = call(records, s.Context(), []connector.Request{r})
		require.NoError(s, err)
	}
	require.False(s, results[0].Unfinished())
	return results[0]
}

func (s subject) must(call method, r connector.Request) item.Object {
	s.Helper()
	result := s.apply(call, r)
	require.Nil(s, result.Failure)
	return result.Record
}

func (s subject) read(id string) item.Object {
	return s.must(connector.Records.Read, request(item.Object{"id": id}))
}

func (s subject) write(record item.Object) item.Object {
	s.Helper()
	return s.must(connector.Records.Write, request(record))
}

func (s subject) delete(id string) {
	s.must(connector.Records.Delete, request(item.Object{"id": id}))
}

func (s subject) rejects(record item.Object, message string) {
	s.Helper()
	failure := s.apply(connector.Records.Write, request(record)).Failure
	require.NotNil(s, failure, record)
	assert.Equal(s, item.Rejected, failure.Category)
	assert.Contains(s, failure.Message, message)
}

func (s subject) clean() { require.NoError(s, s.d.(connector.Cleaner).Clean(s.Context())) }

func TestConformance(t *testing.T) {
	for name, at := range map[string]func(*testing.T) site{"local": onDisk, "s3": inS3} {
		t.Run(name, func(t *testing.T) {
			connectortest.Destination(t, func(t *testing.T) connector.Destination { return at(t).json("out/{id}.json").d })
		})
	}
}

func TestBadSettingsNameTheirRemedy(t *testing.T) {
	for settings, message := range map[string]string{
		`path: out.json`:                                   "put a field in it",
		`path: "gs://b/{id}"`:                              "start with s3://",
		`path: "s3://b-{id}/x"`:                            "only after the bucket",
		`path: "out/{id}/../x"`:                            "no //, . or ..",
		`path: "out/{id}/"`:                                "must end with a file's name",
		`path: "{id}", content: {}`:                        "exactly one of http or file",
		`path: "{id}", content: {file: {path: "{+from}"}}`: "starts with the folder",
		`path: "{id}", content: {http: {url: "{+url}"}}`:   "origins: [",
		`path: "{id}", content: {http: {url: "{url}", origins: "http://a"}}`:    `just "{+field}"`,
		`path: "{id}", content: {http: {url: "{+url}", origins: cdn.test}}`:     "with a scheme",
		`path: "{id}", content: {http: {url: "http://{host}/a"}}`:               "must be a valid URL",
		`path: "{id}", content: {http: {url: "{+u}", origins: "http://a:b@c"}}`: "under auth",
	} {
		_, err := onDisk(t).parse("file: {" + settings + "}")
		assert.ErrorContains(t, err, message, settings)
	}
}

func TestAddressFollowsTheDefinitionAndTheEndpoint(t *testing.T) {
	address := func(s site, pattern string) string { return s.json(pattern).d.Traits().Address }
	local, remote := onDisk(t), inS3(t)
	assert.Equal(t, address(local, "out/{id}"), address(onDisk(t), "out/{id}"))
	assert.NotEqual(t, address(local, "out/{id}"), address(local, "out/{id}.json"))
	assert.NotEqual(t, address(remote, "out/{id}"), address(inS3(t), "out/{id}"))
	assert.NoDirExists(t, filepath.Join(local.dir, "out"))
}

var registry = definition.Registry{
	Sources:      []definition.Kind{definition.SourceKind("file", filesource.New)},
	Destinations: []definition.Kind{definition.DestinationKind("file", New)},
}
