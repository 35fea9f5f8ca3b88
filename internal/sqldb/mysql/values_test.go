package mysql

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/template"
)

func TestQuote(t *testing.T) {
	assert.Equal(t, "`a``b`", Dialect.Quote("a`b"))
}

func TestQuerySyntax(t *testing.T) {
	query, err := template.ParseQuery("'\\'' {x} `{x}` \"\\\"\" 1--{x} # {x}", traits.QuerySyntax, func(string) bool { return true })
	require.NoError(t, err)
	assert.Equal(t, "'\\'' ? `{x}` \"\\\"\" 1--? # {x}", query.Bind(func(string) string { return "?" }))
}

// Whatever an instant is stored as must read back as a spelling of the same instant.
func FuzzInstant(f *testing.F) {
	for _, seed := range []string{"2024-07-01", "2024-07-01T09:30Z", "2024-02-29 23:59:59.120-0530", "0000-00-00", "0001-01-01T00:00+01", "9999-12-31 23:00-02", "infinity", "03/04/2024"} {
		f.Add(seed)
	}
	column := &sqldb.Column{Dialect: Dialect, Kind: sqldb.Instant, Scaled: true, Scale: 6}
	f.Fuzz(func(t *testing.T, text string) {
		if cell, err := column.Encode(text, false); err == nil {
			again, err := column.Encode(column.Decode(cell, sqldb.Plain), false)
			require.NoError(t, err)
			assert.Equal(t, cell, again)
		}
	})
}
