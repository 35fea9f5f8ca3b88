package sqldb

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestQuote(t *testing.T) {
	assert.Equal(t, `"a""b"."c.d"`, Postgres.QuoteTable(`a"b.c.d`))
	assert.Equal(t, "`a``b`", MySQL.Quote("a`b"))
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"0", "-0", "007", "+.5", "5.", "1e3", "-1.50E-2", "1e", ".", "--1", "1_0", "0x10", "1e999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, ok := parseNumber(text)
		if !ok || max(n.exponent, -n.exponent) > 1000 {
			return
		}
		want, valid := new(big.Rat).SetString(text)
		require.True(t, valid)
		got, _ := new(big.Rat).SetString(n.String())
		assert.Zero(t, want.Cmp(got), n.String())
		assert.True(t, isJSONNumber(n.String()))
		assert.Equal(t, json.Valid([]byte(text)), isJSONNumber(text))
	})
}

func FuzzArray(f *testing.F) {
	for _, seed := range []string{`{}`, `{a,NULL,"NULL","\"\\"}`, `{{1,2},{3,4}}`, `{"a`, `{a,}`, `[0:1]={1,2}`, `{"\`, "{ }"} {
		f.Add(seed)
	}
	column := &Column{Dialect: Postgres, Kind: Array, Element: &Column{Dialect: Postgres, Kind: Text}}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return
		}
		lists := [][]any{{text, nil}}
		if list, ok := parseArray(text); ok {
			lists = append(lists, list)
		}
		for _, list := range lists {
			cell, err := column.Encode(list, false)
			require.NoError(t, err)
			assert.Equal(t, list, column.Decode(cell, Restorable))
		}
	})
}

// Whatever a moment is stored as must read back as a spelling of the same moment.
func FuzzMoment(f *testing.F) {
	for _, seed := range []string{"2024-07-01", "2024-07-01T09:30Z", "2024-02-29 23:59:59.120-0530", "0000-00-00", "0001-01-01T00:00+01", "9999-12-31 23:00-02", "infinity", "03/04/2024"} {
		f.Add(seed)
	}
	column := &Column{Dialect: MySQL, Kind: Instant, Scaled: true, Scale: 6}
	f.Fuzz(func(t *testing.T, text string) {
		if cell, err := column.Encode(text, false); err == nil {
			again, err := column.Encode(column.Decode(cell, Plain), false)
			require.NoError(t, err)
			assert.Equal(t, cell, again)
		}
	})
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
