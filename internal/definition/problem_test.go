package definition_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/definition"
)

func TestEveryFaultIsReportedOnceInTheOrderOfLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jetferry.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`migrations:
  a:
    source: {file: {path: a.csv, columns: {x: money}}}
    idnetity: .id
    join:
      j: {file: {path: j.csv}, key: .id}
      k: {file: {path: k.csv}, by: .id, key: .id, missing: ignore}
    destinations:
      d: {rate: fast, file: {path: "{id}"}}
      e: {map: '{id: ref("c"; .id)}', file: {path: all.json}}
  b:
    source: {file: {path: b.csv}}
    identity: .id
    destinations: {d: {map: '{id: ref("a"; .id)}', file: {path: "{id}"}}}
var: {}
`), 0o644))
	file, err := connectors.BuiltIn().LoadPartial(path)
	var faults *definition.Error
	require.ErrorAs(t, err, &faults)
	var lines []int
	for _, p := range faults.Problems {
		lines = append(lines, p.Line)
	}
	assert.Equal(t, []int{2, 3, 4, 6, 7, 9, 10, 15}, lines, err.Error())
	assert.Equal(t, []string{"b", "a"}, file.Names())
	assert.Equal(t, []string{"a"}, file.Faulty)
}
