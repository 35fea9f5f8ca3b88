package filesource

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/filedest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3/s3test"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/sourcetest"
)

// files maps names to contents.
type files map[string]string

func (f files) write(t testing.TB) string {
	dir := t.TempDir()
	for name, data := range f {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o644))
	}
	return dir
}

// build makes the source of a migration with the identity .id.
func build(t testing.TB, dir, settings, jq string) sources.Reader {
	text := fmt.Sprintf("migrations:\n  m:\n    source: {file: {%s}}\n    identity: .id\n    destinations: {d: {map: '%s', file: {path: 'out/{id}.json'}}}", settings, jq)
	file, err := registry.Parse(filepath.Join(dir, "jetferry.yaml"), []byte(text), os.LookupEnv)
	require.NoError(t, err)
	return sourcetest.Open(t, file.Migrations[0].Input(), connector.Query{})
}

// one builds the source of a single file.
func one(t testing.TB, name, data, settings, jq string) sources.Reader {
	return build(t, files{name: data}.write(t), "path: "+name+", "+settings, jq)
}

var tree = files{
	"in/b.csv": "id\n2\n", "in/a.csv": "ID\n1\n", "in/deep/er/c.csv": "id\n3\n", "in/d.jsonl.gz": sourcetest.Packed(`{"id":"4"}`),
	"in/.hidden.csv": "x", "in/~$lock.csv": "x", "in/.git/e.csv": "x", "in/dir.csv/f.json": `[{"id":"5"}]`, "r[1].csv": "id\n6\n",
}

var globs = map[string][]string{
	"in/a.csv": sourcetest.IDs("1"), "in/*.csv": sourcetest.IDs("1", "2"), "in/?.*": sourcetest.IDs("1", "2", "4"), "in/**/*.csv": sourcetest.IDs("1", "2", "3"),
	"in/**": sourcetest.IDs("1", "2", "4", "3", "5"), "*/*/er/c.csv": sourcetest.IDs("3"), "in/[b-z].csv": sourcetest.IDs("2"), "r[1].csv": sourcetest.IDs("6"),
}

func TestGlobsReadFilesInTheOrderOfTheirNames(t *testing.T) {
	// The folder's own name is no pattern.
	dir := filepath.Join(t.TempDir(), "a[1]*")
	require.NoError(t, os.Rename(tree.write(t), dir))
	for pattern, want := range globs {
		assert.Equal(t, want, sourcetest.Shown(t, build(t, dir, "path: '"+pattern+"'", ".")), pattern)
	}
	assert.Equal(t, sourcetest.IDs("1", "2"), sourcetest.Shown(t, build(t, dir, "path: '"+tree.write(t)+"/in/*.csv'", ".")))
}

func TestNoFileIsNotAnEmptySource(t *testing.T) {
	dir := tree.write(t)
	require.NoError(t, os.Symlink("gone", filepath.Join(dir, "in/z.csv")))
	for path, want := range map[string]string{
		"in/x*.csv": "no file matches", "nowhere/*.csv": "no file matches", "x.csv": "there is no file",
		"in": "is a folder", "in/[.csv": "not a valid glob", "in/*.csv": "in/z.csv",
	} {
		sourcetest.Refused(t, build(t, dir, "path: '"+path+"'", "."), want)
	}
}

func TestAFaultInAnyFileComesBeforeTheFirstRow(t *testing.T) {
	var csv, lines strings.Builder
	csv.WriteString("id\n")
	for i := range 60_000 {
		fmt.Fprintln(&csv, i)
		fmt.Fprintf(&lines, "{\"id\":%d}\n", i)
	}
	cut := func(text string) string { return sourcetest.Packed(text)[:len(sourcetest.Packed(text))-9] }
	flipped := []byte(sourcetest.Packed("id\n1\n"))
	flipped[len(flipped)-6]++
	for _, c := range []struct{ name, data, want string }{
		{"b.csv", "", "0 bytes"}, {"b.json", "", "0 bytes"}, {"b.jsonl", "", "0 bytes"}, {"b.xlsx", "", "0 bytes"},
		{"b.csv", "\uFEFF\r\n \r\n", "is empty"}, {"b.jsonl", "\n\n", "is empty"}, {"b.jsonl.gz", sourcetest.Packed(""), "is empty"},
		{"b.csv.gz", cut(csv.String()), "gzip data is cut off"}, {"b.jsonl.gz", cut(lines.String()), "gzip data is cut off"},
		{"b.json.gz", cut(`[{"id":1}]`), "gzip data is cut off"}, {"b.csv.gz", sourcetest.Packed("id")[:5], "gzip data is cut off"},
		{"b.csv.gz", string(flipped), "checksum"},
		{"b.csv", csv.String() + "\"x\n1\n", "b.csv:60002: a quote opens here"},
		{"b.csv", csv.String() + "caf\xe9\n", "b.csv:60002: the text is not UTF-8"},
		{"b.csv", "key\n1\n", `lacks: "id"`}, {"b.csv", "<html>\n<body>Sign in", `lacks: "id"`},
		{"b.json", `[{"id":1},{"id"`, "cut off"}, {"b.json", `{"items":[]}`, "`items`"},
		{"b.jsonl", "{\"id\":1}\n{\"id\":", "cut off in line 2"}, {"b.jsonl", "<html>\n</html>\n", "no line is usable JSON"},
		{"b.jsonl", "[\n{\"id\":1},\n{\"id\":2}\n]\n", "`format: json`"}, {"b.jsonl", "{\x00}\x00\n\x00", "`encoding`"},
		{"b.jsonl", "{\"id\":1}\r{\"id\":2}\r", "CR alone"},
		{"b.xlsx", "id\n1\n", "not a whole XLSX workbook"}, {"b.xls", "x", "set `format`"},
	} {
		sourcetest.Refused(t, build(t, files{"a.csv": "id\n1\n", c.name: c.data}.write(t), "path: '*'", "."), c.name, c.want)
	}
}

func TestReadStopsWhenTold(t *testing.T) {
	stop := errors.New("stop")
	for name, data := range (files{"a.csv": "id\n1\n2\n", "a.json": "[1,2]", "a.jsonl": "1\n2\n", "a.zip": sourcetest.Zip(t, "a.csv", "id\n1\n2\n"), "a.xlsx": sourcetest.Book(t, [][]any{{"id"}, {1}, {2}})}) {
		s, calls := one(t, name, data, "", "."), 0
		assert.Same(t, stop, s.Read(t.Context(), func(connector.Row) error { calls++; return stop }), name)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, s.Read(ctx, func(connector.Row) error { calls++; return nil }), context.Canceled, name)
		assert.Equal(t, 1, calls, name)
	}
}

func TestAFileThatChangesIsNotAShorterSource(t *testing.T) {
	dir := files{"a.csv": "id\n1\n", "b.csv": "id\n2\n3\n"}.write(t)
	err := build(t, dir, "path: '*.csv'", ".").Read(t.Context(), func(connector.Row) error {
		return os.WriteFile(filepath.Join(dir, "b.csv"), []byte("id\n2\n"), 0o644)
	})
	assert.ErrorContains(t, err, "b.csv changed while")

	const id = "1234567890"
	dir = files{"a.csv": "id\n" + strings.Repeat(id+"\n", 100_000)}.write(t)
	err = build(t, dir, "path: a.csv", ".").Read(t.Context(), func(row connector.Row) error {
		if row.At.Line == 2 {
			return os.Truncate(filepath.Join(dir, "a.csv"), 1_000_000)
		} else if row.Value.(item.Object)["id"] != id {
			return errors.New("half a row arrived")
		}
		return nil
	})
	assert.ErrorContains(t, err, "shrank")
}

func TestAPipeIsReadOnce(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	_, err = w.WriteString("id\n1\n")
	require.NoError(t, errors.Join(err, w.Close()))
	assert.Equal(t, sourcetest.IDs("1"), sourcetest.Shown(t, build(t, t.TempDir(), fmt.Sprintf("path: /dev/fd/%d, format: csv", r.Fd()), ".")))
}

func TestS3(t *testing.T) {
	server := s3test.Start(t)
	at := func(key string) sources.Reader { return build(t, t.TempDir(), "path: '"+server.URL(key)+"'", ".") }
	for key, data := range tree {
		server.Put(key, []byte(data))
	}
	for pattern, want := range globs {
		assert.Equal(t, want, sourcetest.Shown(t, at(pattern)), pattern)
	}
	server.Put("a.xlsx", []byte(sourcetest.Book(t, [][]any{{"id"}, {7}})))
	assert.Equal(t, sourcetest.IDs("7"), sourcetest.Shown(t, at("a.xlsx")))

	server.Put("a.zip", []byte(sourcetest.Zip(t, "a.csv", "id\n8\n")))
	assert.Equal(t, sourcetest.IDs("8"), sourcetest.Shown(t, at("a.zip")))

	server.Put("empty.csv", nil)
	for key, want := range map[string]string{"x*": "no object matches", "x.csv": "no such object", "in/": "is a folder", "empty.csv": "0 bytes"} {
		sourcetest.Refused(t, at(key), "s3://test/"+key, want)
	}

	var cut atomic.Bool
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if cut.Swap(true) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "id\nhalf a download\n")
	})
	assert.Equal(t, sourcetest.IDs("2"), sourcetest.Shown(t, at("in/b.csv")))
}

func BenchmarkRead(b *testing.B) {
	const rows = 100_000
	data := files{
		"a.csv":   "id,name,email,amount,since,note\n" + strings.Repeat("123456,Ada Lovelace,ada@example.com,19.99,2024-07-01,\"a, b and c\"\n", rows),
		"a.jsonl": strings.Repeat(`{"id":123456,"name":"Ada Lovelace","email":"ada@example.com","amount":19.99,"since":"2024-07-01","note":"a, b and c"}`+"\n", rows),
	}
	dir := data.write(b)
	for name, settings := range map[string]string{
		"csv": "path: a.csv", "typed": "path: a.csv, columns: {id: integer, amount: decimal, since: date}", "jsonl": "path: a.jsonl",
	} {
		b.Run(name, func(b *testing.B) {
			s := build(b, dir, settings, ".")
			for b.Loop() {
				require.NoError(b, s.Read(b.Context(), func(row connector.Row) error { return row.Err }))
			}
			b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

var registry = definition.Registry{
	Sources:      []definition.Kind{definition.SourceKind("file", New)},
	Destinations: []definition.Kind{definition.DestinationKind("file", filedest.New)},
}
