//go:build unix

package commandsource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/filedest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/sourcetest"
)

func build(t *testing.T, dir, singer string, run ...string) sources.Reader {
	s, err := New(Config{Run: run, Singer: singer}, connector.SourceEnv{Dir: dir})
	require.NoError(t, err)
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		return s.Read(ctx, connector.Query{}, emit)
	})
}

// shown gives each row's JSON, or its position and error.
func shown(t *testing.T, s sources.Reader) (rows []string, err error) {
	err = s.Read(t.Context(), func(row connector.Row) error {
		text := item.Preview(row.Value)
		if row.Err != nil {
			text = fmt.Sprintf("%s: %v", row.At, row.Err)
		}
		rows = append(rows, text)
		return nil
	})
	return rows, err
}

func script(t *testing.T, text string) ([]string, error) {
	return shown(t, build(t, t.TempDir(), "", "sh", "-c", text))
}

func TestAProgramRunsInTheDefinitionsFolderWithNoShell(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rows"), []byte("\uFEFF9007199254740993\r\n\n{\"a\":\n"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "export"), []byte("#!/bin/sh\ncat rows -; echo note >&2; printf '\"%s\"' \"$1\""), 0o755))
	rows, err := shown(t, build(t, dir, "", "./export", "$HOME; *"))
	require.NoError(t, err)
	assert.Equal(t, []string{"9007199254740993", "export:3: the JSON is cut off", `"$HOME; *"`}, rows)
}

func TestAFailureIsNotTheEndOfTheSource(t *testing.T) {
	for text, want := range map[string]string{
		`echo 1; printf 23; echo "no route" >&2; exit 3`: "sh: exit status 3; its standard error ends:\nno route",
		`echo 1; kill -9 $$`:                             "signal: killed; it wrote nothing",
		`echo 1; printf '{"id":'`:                        "sh:2: the JSON is cut off",
	} {
		rows, err := script(t, text)
		assert.Equal(t, []string{"1"}, rows)
		assert.ErrorContains(t, err, want)
	}
	rows, err := script(t, `printf '[\n1\n]\n'`)
	assert.Empty(t, rows)
	assert.ErrorContains(t, err, "one value a line")
}

func TestStandardErrorIsShortAndRedacted(t *testing.T) {
	secret.Add("named-in-definition")
	t.Setenv("WEBHOOK", "only-inherited")
	_, err := script(t, `yes noise | head -n 50000 >&2; echo "named-in-definition $WEBHOOK refused" >&2; exit 1`)
	require.ErrorContains(t, err, "noise\n[redacted] ${WEBHOOK} refused")
	assert.Less(t, len(err.Error()), 2*shownBytes)
}

func TestAProgramThatCannotStartNamesTheRemedy(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "export.py"), nil, 0o644))
	for program, want := range map[string]string{
		"export.py": "./name", "./export.py": "make it executable", "./gone": "check its path", "python3 export.py": "uses no shell",
	} {
		_, err := shown(t, build(t, dir, "", program))
		assert.ErrorContains(t, err, want)
	}
}

func TestTheProgramAndItsChildrenAreEnded(t *testing.T) {
	stop := errors.New("stop")
	for name, c := range map[string]struct {
		prefix string
		cancel bool
	}{"emit fails": {}, "the context ends": {cancel: true}, "SIGTERM is ignored": {prefix: "trap '' TERM;", cancel: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The pipe ends once the last process that holds it has.
			dir := t.TempDir()
			require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600))
			ended := make(chan error)
			go func() {
				alive, err := os.Open(filepath.Join(dir, "alive"))
				if err == nil {
					defer alive.Close()
					_, err = io.ReadAll(alive)
				}
				ended <- err
			}()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			want := stop
			err := build(t, dir, "", "sh", "-c", c.prefix+"exec 3>alive; (echo 123; exec sleep 900) & wait").Read(ctx, func(connector.Row) error {
				if !c.cancel {
					return stop
				}
				want = context.Canceled
				cancel()
				return nil
			})
			assert.Equal(t, want, err)
			assert.NoError(t, <-ended)
		})
	}
}

func TestSinger(t *testing.T) {
	const messages = `{"type":"SCHEMA","stream":"users","schema":{}}
{"type":"SCHEMA","stream":"empty","schema":{}}
{"type":"RECORD","stream":"users","record":{"id":9007199254740993}}
{"type":"RECORD","stream":"orders","record":{"id":2}}
{"type":"STATE","value":{}}
{"type":"BATCH","stream":"events","manifest":[]}
{"type":"record","stream":"users","record":null}`
	read := func(stream, output string) ([]string, error) {
		return shown(t, build(t, t.TempDir(), stream, "printf", "%s", output))
	}
	rows, err := read("users", messages)
	require.NoError(t, err)
	assert.Equal(t, []string{`{"id":9007199254740993}`, "printf:7: the message's record is null, not an object"}, rows)
	rows, err = read("empty", messages)
	require.NoError(t, err)
	assert.Empty(t, rows)

	for _, c := range [][3]string{
		{"user", messages, `did you mean "users"?`}, {"events", messages, "turn batching off"}, {"users", "", "no stream at all"}, {"users", `{"id":1}`, "remove `singer`"},
	} {
		_, err := read(c[0], c[1])
		assert.ErrorContains(t, err, c[2])
	}
}

func TestTheLastRecordOfAKeyWins(t *testing.T) {
	records := ""
	for i := range 300 {
		records += fmt.Sprintf(`{"type":"RECORD","stream":"s","record":{"id":%d,"n":%d}}`+"\n", i%2, i)
	}
	records += strings.Repeat(`{"type":"RECORD","stream":"s","record":{"id":null}}`+"\n", 2)
	read := func(key string) []string {
		rows, err := shown(t, build(t, t.TempDir(), "s", "printf", `{"type":"SCHEMA","stream":"s","key_properties":%s}\n%s`, key, records))
		require.NoError(t, err)
		return rows
	}
	assert.Equal(t, []string{`{"id":0,"n":298}`, `{"id":1,"n":299}`, `{"id":null}`, `{"id":null}`}, read(`["id"]`))
	assert.Len(t, read(`[]`), 302, "with no key, no record replaces another")
}

func TestAProgramMayPrintAnyFormat(t *testing.T) {
	read := func(settings, script string) sources.Reader {
		text := fmt.Sprintf("migrations: {m: {identity: .id, destinations: {d: {file: {path: 'out/{id}'}}}, source: {command: {run: [sh, -c, %q], %s}}}}", script, settings)
		file, err := registry.Parse("jetferry.yaml", []byte(text), nil)
		require.NoError(t, err)
		return sourcetest.Open(t, file.Migrations[0].Input(), connector.Query{})
	}
	assert.Equal(t, sourcetest.IDs("1", "2"), sourcetest.Shown(t, read("format: csv", `printf 'id\n1\n2\n' | gzip`)))
	assert.Equal(t, sourcetest.IDs("1"), sourcetest.Shown(t, read("items: .rows", `printf '{\n"rows": [{"id": "1"}]}'`)))
	assert.Equal(t, sourcetest.IDs("é"), sourcetest.Shown(t, read("encoding: latin1", `printf '{"id": "\351"}\n'`)))
	sourcetest.Refused(t, read("format: csv", `printf 'id\n1\n'; exit 3`), "exit status 3")
	sourcetest.Refused(t, read("columns: {id: integer}", `printf 'id\n1\n'`), "set `format`")
}

var registry = definition.Registry{
	Sources:      []definition.Kind{definition.SourceKind("command", New)},
	Destinations: []definition.Kind{definition.DestinationKind("file", filedest.New)},
}
