package formats

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/filedest"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/sourcetest"
)

// one builds the source of a single file, for a migration with the identity .id.
func one(t testing.TB, name, data, settings, jq string) sources.Reader {
	return sourcesOf(t, name, settings, jq)(data)
}

// sourcesOf is one for many files, with the definition parsed only once.
func sourcesOf(t testing.TB, name, settings, jq string) func(data string) sources.Reader {
	text := fmt.Sprintf("migrations:\n  m:\n    source: {file: {path: %s, %s}}\n    identity: .id\n    destinations: {d: {map: '%s', file: {path: 'out/{id}.json'}}}", name, settings, jq)
	file, err := registry.Parse("jetferry.yaml", []byte(text), os.LookupEnv)
	require.NoError(t, err)
	in := file.Migrations[0].Input()
	return func(data string) sources.Reader {
		return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
			held := FromSection(name, io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))))
			return New(&in.Source.Connector.Config.(*fileConfig).Decoding, in.Env).Read(ctx, []File{held}, emit)
		})
	}
}

func TestAFileWithNoRowsIsAnEmptySource(t *testing.T) {
	assert.Empty(t, sourcetest.Shown(t, one(t, "a.csv", "id,name\n", "", ".")))
	assert.Empty(t, sourcetest.Shown(t, one(t, "a.json", "[]", "", ".")))
}

func TestSettingsOfAnotherFormatAreRefused(t *testing.T) {
	sourcetest.Refused(t, one(t, "a.csv", "id\n1\n", "items: .rows", "."), "`items` is for a JSON document")
	sourcetest.Refused(t, one(t, "a.json", "[{}]", "columns: {n: decimal}", "."), "are for tables")
}

func TestJSON(t *testing.T) {
	const row = `{"id":9007199254740993,"n":"é","price":12345678901234567.89}`
	for _, c := range []struct{ name, data, settings string }{
		{"a.json", "[" + row + "]", ""}, {"a.JSON", "\uFEFF{\"a\":{\"b\":[" + row + "]}}\r\n", "items: .a.b"},
		{"a.json", utf16LE("\uFEFF[" + row + "]"), ""}, {"a.json.gz", sourcetest.Packed("[" + row + "]"), ""},
		{"a.ndjson", "\uFEFF\r\n" + row + "\r\n\r\n", ""}, {"a.json", row, "format: jsonl"},
		{"a.jsonl", strings.Replace(row, "é", "\xe9", 1), "encoding: latin1"},
	} {
		assert.Equal(t, []string{row}, sourcetest.Shown(t, one(t, c.name, c.data, c.settings, ".")), c.name)
	}
}

func TestBytesThatTheEncodingLacksGiveNoRow(t *testing.T) {
	// The fault comes after the sample from which a CSV file's dialect is told.
	many := func(row string) string { return strings.Repeat(row+"\n", 100_000) }
	for name, data := range map[string]string{
		"a.csv": "id\n" + many("123") + "\x81\n", "a.json": "[\n" + many("1,") + "\"\x81\"]", "a.jsonl": "1\n" + many("1") + "\"\x81\"\n",
	} {
		sourcetest.Refused(t, one(t, name, data, "encoding: windows-1252", "."), name, "line 100002 has bytes that are not windows-1252")
	}
	sourcetest.Refused(t, one(t, "a.csv", utf16LE("\uFEFFid\n1\n")+"\x00\xd8", "", "."), "a.csv", "line 3 has bytes that are not utf-16le")
}

func TestABadLineFailsAlone(t *testing.T) {
	got := sourcetest.Shown(t, one(t, "a.jsonl", "oops\n\n{\"id\":\"1\"}\n{\"id\":\n{\"id\":\"\xe9\"}\n{\"id\":\"2\"}", "", "."))
	require.Len(t, got, 5)
	assert.Contains(t, got[0], "a.jsonl:1: not JSON")
	assert.Equal(t, "a.jsonl:4: the JSON is cut off", got[2])
	assert.Contains(t, got[3], "set `encoding`")
	assert.Equal(t, sourcetest.IDs("1", "2"), []string{got[1], got[4]})
}

func TestALineOfTwoMiBArrives(t *testing.T) {
	long := strings.Repeat("x", 2<<20)
	want := sourcetest.IDs("1", long, "2")
	assert.Equal(t, want, sourcetest.Shown(t, one(t, "a.jsonl", strings.Join(want, "\n"), "", ".")))
	assert.Equal(t, want, sourcetest.Shown(t, one(t, "a.csv", "id\n1\n"+long+"\n2\n", "", ".")))
}

var registry = definition.Registry{
	Sources:      []definition.Kind{definition.SourceKind("file", func(fileConfig, connector.SourceEnv) (connector.Source, error) { return nil, errors.ErrUnsupported })},
	Destinations: []definition.Kind{definition.DestinationKind("file", filedest.New)},
}

// fileConfig stands for the settings of package filesource, which imports this one.
type fileConfig struct {
	Path string `yaml:"path"`
	Decoding
}
