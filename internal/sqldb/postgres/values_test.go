package postgres

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb"
)

func TestQuote(t *testing.T) {
	assert.Equal(t, `"a""b"."c.d"`, sqldb.QuoteTable(Dialect, `a"b.c.d`))
}

func TestMoneyIsReadWithoutItsLocale(t *testing.T) {
	column := &sqldb.Column{Dialect: Dialect, Kind: sqldb.Decimal}
	for _, c := range [][3]string{
		{"$1,234.50", "money(2)", "1234.50"}, {"-0,05 €", "money(2)", "-0.05"}, {"($7.00)", "money(2)", "-7.00"},
		{"￥1,200", "money(0)", "1200"}, {"د.ك. 1.200-", "money(3)", "-1.200"},
	} {
		got, err := column.Convert(c[0], func(string) string { return c[1] }, "")
		require.NoError(t, err)
		assert.Equal(t, json.Number(c[2]), got)
	}
}

func FuzzArray(f *testing.F) {
	for _, seed := range []string{`{}`, `{a,NULL,"NULL","\"\\"}`, `{{1,2},{3,4}}`, `{"a`, `{a,}`, `[0:1]={1,2}`, `{"\`, "{ }"} {
		f.Add(seed)
	}
	column := &sqldb.Column{Dialect: Dialect, Kind: sqldb.Array, Element: &sqldb.Column{Dialect: Dialect, Kind: sqldb.Text}}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return
		}
		lists := [][]any{{text, nil}}
		if list, ok := column.Decode(text, sqldb.Plain).([]any); ok {
			lists = append(lists, list)
		}
		for _, list := range lists {
			cell, err := column.Encode(list, false)
			require.NoError(t, err)
			assert.Equal(t, list, column.Decode(cell, sqldb.Restorable))
		}
	})
}
