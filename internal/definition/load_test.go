package definition_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources/httpsource"
)

const plain = `migrations:
  authors:
    source:
      http:
        url: http://source.test/authors
        items: .authors
    identity: .id
    destinations:
      directory:
        map: '{id, name}'
        http:
          url: http://destination.test/{id}
`

func parseWith(text string, env map[string]string) (*definition.File, error) {
	return connectors.BuiltIn().Parse("jetferry.yaml", []byte(text), func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	})
}

func migrationOf(t *testing.T, text string, env map[string]string) *definition.Migration {
	t.Helper()
	file, err := parseWith(text, env)
	require.NoError(t, err)
	return file.Migrations[0]
}

func TestErrorsGiveTheLineAndARemedy(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"items:", "itmes:", `jetferry.yaml:6: unknown key "itmes" in authors.source.http; did you mean "items"?`},
		{"migrations:", "migration:", `jetferry.yaml:1: unknown key "migration" in the definition; did you mean "migrations"?`},
		{"    identity: .id\n", "", `jetferry.yaml:3: authors needs "identity": jq that names an item`},
		{".id\n", ".id +\n", "jetferry.yaml:7: authors.identity is not valid jq"},
		{".id\n", "env.HOME | nosuch\n", "function not defined: nosuch/0"},
		{"'{id, name}'", "{id, name}", "jetferry.yaml:10: authors.destinations.directory.map must be a jq expression; put it in 'single quotes'"},
		{"/{id}", "/all", "jetferry.yaml:12: authors.destinations.directory.http.url must name one record"},
		{"http://destination.test/{id}", "http://destination{id}/a", "only in its path or query"},
		{"http://source", "source", "jetferry.yaml:5: authors.source.http.url must be a valid URL"},
		{"        map:", "        rate: fast\n        map:", `jetferry.yaml:10: authors.destinations.directory.rate is "fast"; it must be like 20/s`},
		{"        items:", "        timeout: 10\n        items:", "it must be a duration such as 10s"},
		{"        items:", "        auth: {}\n        items:", "needs exactly one of bearer, basic or oauth2"},
		{"    identity:", "      file: {path: a.csv}\n    identity:", "needs exactly one of http, file, sql, command, mongodb or ddl"},
		{"    identity:", "    depends_on: [authors]\n    identity:", "cycle through authors and authors"},
		{"    identity:", "    depends_on: author\n    identity:", `did you mean "authors"?`},
		{"    identity:", "    schema: missing.json\n    identity:", "jetferry.yaml:7: authors.schema is not a usable JSON Schema"},
		{"    identity:", "    identity: .a\n    identity:", "jetferry.yaml:8: "},
		{"  authors:", "  a.b:", `jetferry.yaml:2: the name "a.b" must be`},
		{"    identity", "\tidentity", "jetferry.yaml:7: "},
		{".id\n", "*nothing\n", "jetferry.yaml:7: *nothing has no anchor"},
		{plain, "", "jetferry.yaml:1: no migrations"},
	} {
		_, err := parseWith(strings.Replace(plain, c.old, c.replacement, 1), nil)
		require.ErrorContains(t, err, c.want)
		assert.IsType(t, &definition.Error{}, err)
	}
}

func TestVariablesExpandOnceAndNeverInJQ(t *testing.T) {
	text := strings.NewReplacer(
		"        items:", "        headers: {X-A: '${A}', X-B: '${EMPTY:-b}', X-C: '$${A}', X-D: 007}\n        timeout: ${T:-3s}\n        items:",
		"'{id, name}'", `'{text: "${A}", v: $vars.v, n: $vars.n}'`,
	).Replace(plain) + "vars: {v: '${A}', n: 9007199254740993}\n"
	m := migrationOf(t, text, map[string]string{"A": "${B}: #x", "EMPTY": ""})
	assert.Equal(t, map[string]string{"X-A": "${B}: #x", "X-B": "b", "X-C": "${A}", "X-D": "007"}, m.Source.Connector.Config.(*httpsource.Config).Headers)
	assert.Equal(t, 3*time.Second, m.Source.Connector.Config.(*httpsource.Config).Timeout)
	record, err := m.Destinations[0].Map.Object(nil)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"text": "${A}", "v": "${B}: #x", "n": json.Number("9007199254740993")}, record)
}

func TestAnUnsetVariableMattersOnlyWhereItIsUsed(t *testing.T) {
	m := migrationOf(t, strings.Replace(plain, "http://source.test", "${SOURCE}", 1), nil)
	require.ErrorContains(t, m.SourceReady(), "jetferry.yaml:5: the environment variable SOURCE is not set")
	require.NoError(t, m.DestinationsReady())
	// Replicas with and without the source's variables must agree.
	assert.Equal(t, m.Digest, migrationOf(t, strings.Replace(plain, "http://source.test", "${SOURCE}", 1), map[string]string{"SOURCE": "http://a"}).Digest)

	m = migrationOf(t, strings.Replace(plain, "http://destination.test", "${API}", 1), nil)
	require.NoError(t, m.SourceReady())
	require.ErrorContains(t, m.DestinationsReady(), "API is not set")
}

func TestAnchorsAndMerges(t *testing.T) {
	m := migrationOf(t, `
x-base: &base {concurrency: 3, owned: true, http: {url: "http://a.test/{slug}"}}
migrations:
  m:
    source: {http: {url: "http://a.test"}}
    identity: .id
    destinations:
      z: *base
      a:
        concurrency: 5
        <<: *base
`, nil)
	z, a := m.Destinations[0], m.Destinations[1]
	assert.Equal(t, []any{"z", 3, "a", 5, true, []string{"slug"}}, []any{z.Name, z.Concurrency, a.Name, a.Concurrency, a.Owned, a.Key})

	bomb := "x-0: &a0 [1,1,1,1,1,1,1,1,1,1]\n"
	for i := '1'; i <= '9'; i++ {
		bomb += "x-" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 9) + "1]\n"
	}
	_, err := parseWith(bomb+plain, nil)
	require.ErrorContains(t, err, "limit")
}

func TestADefinitionThatIsNotUTF8IsRefusedWithItsLine(t *testing.T) {
	encode := func(e encoding.Encoding, text string) string {
		encoded, err := e.NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	const start = "# a note\r\nvars:\n  city: "
	for _, c := range []struct {
		text string
		line int
	}{
		{encode(charmap.Windows1252, start+"Zürich\n"+plain), 3},
		{"\uFEFF" + start + "Z\xfcrich\n" + plain, 3},
		{"# caf\xe9\n" + plain, 1},
		{encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), plain), 1},
		{encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), start) + "\x00\xd8a\x00", 3},
	} {
		_, err := parseWith(c.text, nil)
		assert.EqualError(t, err, fmt.Sprintf("jetferry.yaml:%d: this line is not UTF-8; save the definition as UTF-8", c.line))
	}
	m := migrationOf(t, "\uFEFF"+start+"Zürich \uFFFD\n"+plain, nil)
	assert.Equal(t, "Zürich \uFFFD", m.Destinations[0].Vars["city"])
}

// The first release gave regular expressions another meaning, and took the digest of vars alone.
func TestOnlyAMigrationWithARegexIsMappedAgain(t *testing.T) {
	released, err := item.HashOf(item.Object{})
	require.NoError(t, err)
	assert.Equal(t, released, migrationOf(t, plain, nil).JQDigest)
	file, err := parseWith(`migrations:
  a: {source: {file: {path: a}}, identity: .id, each: '.name |= gsub("\\W"; "")', destinations: {d: {file: {path: "a/{id}"}}}}
  b: {source: {file: {path: a}}, identity: .id, each: '.name |= split(" ")', destinations: {d: {file: {path: "b/{id}"}}}}`, nil)
	require.NoError(t, err)
	assert.NotEqual(t, released, file.Migrations[0].JQDigest)
	assert.Equal(t, released, file.Migrations[1].JQDigest)
}

func TestTheDigestFollowsMeaningNotLayout(t *testing.T) {
	digest := migrationOf(t, plain, nil).Digest
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	for _, same := range []string{"\uFEFF" + plain, utf16, strings.ReplaceAll(plain, "\n", "\r\n"), "---\n# note\n" + plain + "\n\n"} {
		assert.Equal(t, digest, migrationOf(t, same, nil).Digest)
	}
	assert.NotEqual(t, digest, migrationOf(t, plain+"vars: {a: 1}\n", nil).Digest)

	path := filepath.Join(t.TempDir(), "a b.json")
	text := strings.Replace(plain, "    identity:", "    schema: "+path+"\n    identity:", 1)
	require.NoError(t, os.WriteFile(path, []byte(`{"required":["id"]}`), 0o600))
	first := migrationOf(t, text, nil)
	require.ErrorContains(t, first.Schema.Validate(map[string]any{}), "missing property 'id'")
	require.NoError(t, os.WriteFile(path, []byte(`{}`), 0o600))
	assert.NotEqual(t, first.Digest, migrationOf(t, text, nil).Digest)
}

func FuzzParse(f *testing.F) {
	f.Add(plain)
	f.Add("x-a: &a {b: [1, *a]}\nvars: {<<: *a, ? c : |\n  d}\nmigrations: {m: {source: ~}}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "schema") {
			t.Skip("it would read files")
		}
		if file, err := parseWith(text, nil); err != nil {
			require.Regexp(t, `^jetferry\.yaml`, err.Error())
		} else {
			require.NotEmpty(t, file.Migrations)
		}
	})
}
