package reference

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/definition"
)

var update = flag.Bool("update", false, "rewrite the schema file and docs/settings.md")

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	for path, want := range map[string][]byte{"../../jetferry.schema.json": Schema(connectors.BuiltIn()), "../../docs/settings.md": Manual(connectors.BuiltIn())} {
		if *update {
			require.NoError(t, os.WriteFile(path, want, 0o644))
		}
		assert.True(t, read(t, path) == string(want), "%s is out of date; run: go test ./internal/reference -update", path)
	}
}

func TestEverySettingIsDescribed(t *testing.T) {
	for _, g := range describe(connectors.BuiltIn()).groups {
		for _, s := range g.settings {
			assert.True(t, strings.HasSuffix(s.doc, "."), "%s of %s needs a doc tag that is a sentence", s.key, g.name)
		}
	}
}

func validator(t *testing.T) func(text string) error {
	t.Helper()
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema(connectors.BuiltIn())))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", doc))
	compiled, err := compiler.Compile("schema.json")
	require.NoError(t, err)
	return func(text string) error {
		var value any
		require.NoError(t, yaml.UnmarshalWithOptions([]byte(text), &value, yaml.AllowDuplicateMapKey()))
		return compiled.Validate(value)
	}
}

func parse(text string) (*definition.File, error) {
	return connectors.BuiltIn().Parse("jetferry.yaml", []byte(text), func(name string) (string, bool) {
		return "https://api.test", name == "API"
	})
}

func TestExamplesFitTheSchema(t *testing.T) {
	validate := validator(t)
	paths := []string{"../cli/starter/jetferry.yaml"}
	require.NoError(t, filepath.WalkDir("../../examples", func(path string, _ fs.DirEntry, err error) error {
		// examples/custom has connectors of its own.
		if filepath.Base(path) == "jetferry.yaml" && filepath.Base(filepath.Dir(path)) != "custom" {
			paths = append(paths, path)
		}
		return err
	}))
	require.Greater(t, len(paths), 1)
	for _, path := range paths {
		assert.NoError(t, validate(read(t, path)), path)
	}
}

func TestTheSchemaAndTheDecoderAgree(t *testing.T) {
	validate, sound := validator(t), read(t, "testdata/varied.yaml")
	_, err := parse(sound)
	require.NoError(t, err)
	require.NoError(t, validate(sound))
	for old, mistake := range map[string]string{
		"x-api:":                  "api:",
		"items: .authors":         "itmes: .authors",
		"    identity: .id\n":     "",
		"${WORKERS:-4}":           "many",
		"${WAIT:-5s}":             "5",
		"20/s":                    "20",
		"type: cursor":            "type: token",
		"amount: decimal":         "amount: money",
		"generated: true":         "generated: perhaps",
		"table: people}":          "table: people, query: SELECT 1}",
		"map: '{name, email}'":    "map: {name: email}",
		"command: {run: ./rates}": "concurrency: 1",
	} {
		require.Contains(t, sound, old)
		faulty := strings.Replace(sound, old, mistake, 1)
		_, err := parse(faulty)
		assert.Error(t, err, "the decoder takes %q", mistake)
		assert.Error(t, validate(faulty), "the schema takes %q", mistake)
	}
}
