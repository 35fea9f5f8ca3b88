package template

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
)

func TestFill(t *testing.T) {
	values := item.Object{"a": "x/{b} +", "b": 7, "keys": List{"p,q", 1}, "up": "..", "ups": List{".."}, "none": nil}
	filled, err := Fill("/{a}/{+a}?k={keys}&f=posts{id}&b={b}", values, EscapeURL)
	require.NoError(t, err)
	assert.Equal(t, "/x%2F%7Bb%7D%20%2B/x/%7Bb%7D%20%2B?k=p%2Cq,1&f=posts{id}&b=7", filled)
	for _, text := range []string{"/{up}", "/{ups}", "/{none}/{b}"} {
		_, err := Fill(text, values, EscapeURL)
		assert.Error(t, err, text)
	}
}

func TestAValueIsNeverAnOption(t *testing.T) {
	values := item.Object{"a": "--all", "n": -5, "keys": List{"a b", 2}}
	for text, want := range map[string]string{"--id={a}": "--id=--all", "{n}": "-5", "{keys}": "a b,2", "{other}": "{other}", "": ""} {
		filled, err := FillArgument(text, values)
		require.NoError(t, err)
		assert.Equal(t, want, filled)
	}
	_, err := FillArgument("{a}", values)
	assert.ErrorContains(t, err, "would take for an option")
}

func every(string) bool { return true }

func TestParseQuery(t *testing.T) {
	for _, c := range []struct {
		sql, want string
	}{
		{sql: "a = {x} AND b = '{x}'", want: "a = ? AND b = ?"},
		{sql: "-- it's {x}\n/* {x}\n' */ \"{x}\" {x}", want: "-- it's {x}\n/* {x}\n' */ \"{x}\" ?"},
		{sql: `'\' {x} E'\'' {x} 'it''s' {x}`, want: `'\' ? E'\'' ? 'it''s' ?`},
		{sql: `$a$ ' $a$ {x} $$'$$ {x}`, want: `$a$ ' $a$ ? $$'$$ ?`},
		{sql: `'[0-9]{3}' '{"a": 1}' '{1,2}' d #> {x}`, want: `'[0-9]{3}' '{"a": 1}' '{1,2}' d #> ?`},
	} {
		query, err := ParseQuery(c.sql, StandardSQL, every)
		require.NoError(t, err, c.sql)
		assert.Equal(t, c.want, query.Bind(func(string) string { return "?" }))
		assert.Equal(t, []string{"x"}, query.Fields())
	}
	_, err := ParseQuery("a LIKE '{x}%'", StandardSQL, every)
	assert.ErrorContains(t, err, "inside a string")
}

func FuzzFill(f *testing.F) {
	f.Add("a&b=/#?%")
	f.Fuzz(func(t *testing.T, value string) {
		if filled, err := Fill("http://h/{v}?q={v}", item.Object{"v": value}, EscapeURL); err == nil {
			u, err := url.Parse(filled)
			require.NoError(t, err)
			require.Equal(t, url.Values{"q": {value}}, u.Query())
			require.Equal(t, 1, strings.Count(u.EscapedPath(), "/"))
		}
	})
}
