package dialects

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/template"
)

func TestAnAddressHoldsNoCredentials(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://u:hunter2@DB.example.com/crm?sslmode=require":   "postgres://db.example.com:5432/crm",
		"postgresql://db.example.com:5432/crm?password=hunter2":     "postgres://db.example.com:5432/crm",
		"postgres:///crm?host=/run/pg&port=6432&search_path=tenant": "postgres:///run/pg:6432/crm?search_path=tenant",
		"mariadb://u:hunt@er2@[::1]/crm":                            "mysql://[::1]:3306/crm",
		"sqlite:./data/a.db":                                        "sqlite:data/a.db",
		"sqlite:///srv/a.db":                                        "sqlite:/srv/a.db",
	} {
		target, err := Parse(url, "/project")
		require.NoError(t, err)
		assert.Equal(t, want, target.Address)
	}
	target, err := Parse("sqlite:data/a.db", "/project")
	require.NoError(t, err)
	assert.Equal(t, "/project/data/a.db", target.Path)
}

func TestABadURLIsNotEchoed(t *testing.T) {
	for _, url := range []string{
		"postgres://u:hunter2%@h/d", "postgres://u:12/hunter2@h/d", "postgres://u:12?hunter2@h/d", "postgres://u:12#hunter2@h/d",
		"mysql://u:hunter2@tcp(h:3306)/d", "mysql://u:hunter2@h", "oracle://u:hunter2@h/d", "sqlite::memory:",
	} {
		_, err := Parse(url, "")
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"", "/", "?", "#", "@", "%", "12/", "@h/d?", ":"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, start string) {
		// After an @ and a path, what follows is no longer a password by any reading.
		if strings.Contains(start, "@") && strings.ContainsAny(start, "/?") {
			return
		}
		target, err := Parse("postgres://u:"+start+"hunter2@h/d", "")
		if err != nil {
			target.Address = err.Error()
		}
		assert.NotContains(t, target.Address, "hunter2")
	})
}

func FuzzParseQuery(f *testing.F) {
	f.Add("{a} '{b}' $x$ {c} $x$ -- {d}\n E'\\'")
	f.Fuzz(func(t *testing.T, sql string) {
		for _, dialect := range all {
			if query, err := template.ParseQuery(sql, dialect.Traits().QuerySyntax, func(string) bool { return true }); err == nil {
				bare := strings.NewReplacer("'", "", "+", "").Replace
				require.Equal(t, bare(sql), bare(query.Bind(func(field string) string { return "{" + field + "}" })))
			}
		}
	})
}

// The compiler checks a dialect's methods, but not its traits.
func TestEveryDialectHasTheRequiredTraits(t *testing.T) {
	for _, dialect := range all {
		traits := dialect.Traits()
		target, err := Parse(traits.URLExample, "")
		require.NoError(t, err, "%T", dialect)
		assert.Equal(t, dialect, target.Dialect)
		assert.Positive(t, traits.MaxWriters, traits.URLExample)
		assert.NotEmpty(t, traits.GeneratedKeyType, traits.URLExample)
		assert.NotEmpty(t, traits.QuerySyntax.Strings, traits.URLExample)
		assert.NotEmpty(t, traits.QuerySyntax.Ignored, traits.URLExample)
		if traits.MaxWriters > 1 {
			assert.NotEmpty(t, traits.UpdateLock, traits.URLExample)
			assert.NotEmpty(t, traits.DeleteLock, traits.URLExample)
		}
	}
}
