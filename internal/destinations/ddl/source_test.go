package ddl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb/sqlite"
)

func statementsIn(t *testing.T, sql string) (statements []any) {
	path := filepath.Join(t.TempDir(), "tables.sql")
	require.NoError(t, os.WriteFile(path, []byte(sql), 0o600))
	require.NoError(t, source{path, sqlite.Dialect}.Read(t.Context(), connector.Query{}, func(row connector.Row) error {
		statements = append(statements, row.Value.(connector.Object)[sqlField])
		return nil
	}))
	return statements
}

func TestAFilesLineEndsDoNotChangeItsStatements(t *testing.T) {
	const table = "CREATE TABLE t (s text DEFAULT 'a\nb')"
	for _, end := range []string{"\n", "\r\n", "\r"} {
		assert.Equal(t, []any{table}, statementsIn(t, strings.ReplaceAll("-- A comment.\n"+table+";\n", "\n", end)), "%q", end)
	}
	const withReturns = "CREATE TABLE t (s text DEFAULT 'a\r\nb\r')"
	assert.Equal(t, []any{withReturns}, statementsIn(t, "-- A comment.\n"+withReturns))
}
