package schema_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
	"github.com/jetferry/jetferry/internal/sqldb/sqlite"
)

// translated gives the DDL for a table that has the expression as a check, a default and an index.
func translated(from, to sqldb.Dialect, expression string) schema.DDL {
	t := &schema.Table{From: schema.Name{Name: "t"}, To: schema.Name{Name: "t"}}
	for _, c := range []struct {
		name string
		schema.Type
	}{
		{"n", schema.Type{Kind: sqldb.Integer, Size: 32}}, {"price", schema.Type{Kind: sqldb.Decimal}}, {"s", schema.Type{Kind: sqldb.Text}},
		{"ok", schema.Type{Kind: sqldb.Boolean}}, {"day", schema.Type{Kind: sqldb.Date}}, {"span", schema.Type{Kind: sqldb.Text, StandIn: true}},
	} {
		source := &sqldb.Column{Name: c.name, Dialect: from, Kind: c.Kind}
		t.Columns = append(t.Columns, &schema.Column{Source: source, Name: c.name, Type: &c.Type, Default: schema.Definition{SQL: expression}})
	}
	t.Checks = []schema.Check{{Name: "c", Definition: schema.Definition{SQL: expression}}}
	t.Indexes = []*schema.Index{{Name: "x", Parts: []schema.IndexPart{{Expression: expression}}, Where: expression}}
	return schema.Translate(schema.Empty(from), schema.Empty(to), []*schema.Table{t})
}

func TestACheckIsTranslatedOrListed(t *testing.T) {
	pg, my, lite := postgres.Dialect, mysql.Dialect, sqlite.Dialect
	for _, c := range []struct {
		from, to    sqldb.Dialect
		check, want string
	}{
		{pg, my, `s::text = ANY (ARRAY['a\'::character varying, 'b''c'::character varying]::text[])`, "`s` IN ('a\\\\', 'b''c')"},
		{pg, my, `n <> ALL (ARRAY[1, '-2'::integer])`, "NOT (`n` IN (1, -2))"},
		{pg, my, `NOT ok OR span IS NOT NULL AND day > '2020-01-01'::date`, "(NOT `ok`) OR ((`span` IS NOT NULL) AND (`day` > '2020-01-01'))"},
		{pg, lite, `price >= 0::numeric`, `CAST("price" AS NUMERIC) >= 0`},
		{pg, lite, `char_length(TRIM(BOTH FROM s)) > 0`, `length(trim("s")) > 0`},
		{my, pg, "((`n` - -(1)) * 2) between 1 and 5", `((CAST("n" AS bigint) - (-1)) * 2) BETWEEN 1 AND 5`},
		{my, pg, "(`ok` = 1) and (`s` <> _utf8mb4'it\\'s')", `("ok" = TRUE) AND ("s" <> 'it''s')`},
		{lite, pg, "[N] == 1 /* one */", `"n" = 1`},

		// These would mean something else, or are not known.
		{pg, my, `s > 'a'::text`, ""},
		{pg, my, `span = '1 day'::interval`, ""},
		{pg, my, `price::integer = 1`, ""},
		{pg, my, `price::numeric(3,1) = 1`, ""},
		{pg, my, `lower(s) = s`, ""},
		{pg, lite, `price * 3 = 0.3`, ""},
		{my, pg, "length(`s`) < 5", ""},
		{my, pg, "`n` / 2 = 1", ""},
		{my, pg, "`ok` < 2", ""},
		{my, pg, "`n`", ""},
		{my, pg, "`s` like 'a%'", ""},
		{my, pg, "`s` <> 0", ""},
		{lite, pg, "s <> x'41'", ""},
		{lite, pg, "n = 'x'", ""},
		{lite, pg, "n IS NOT 1", ""},
	} {
		ddl := translated(c.from, c.to, c.check)
		if c.want == "" {
			assert.NotContains(t, ddl.Before[0], "CHECK", c.check)
			assert.Contains(t, ddl.Notes, "t: the check c: "+c.check)
		} else {
			assert.Contains(t, ddl.Before[0], " CHECK ("+c.want+")\n", c.check)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	for _, seed := range []string{`s::text = ANY (ARRAY['a'::text])`, "(`n` between -(1) and 0x0f)", `coalesce(n, b'1') IN ()`, `'\`, `(([`, `n::a.b[] IS`, `x'0'`} {
		f.Add(seed)
	}
	all := []sqldb.Dialect{postgres.Dialect, mysql.Dialect, sqlite.Dialect}
	f.Fuzz(func(t *testing.T, expression string) {
		for i, from := range all {
			tokens := from.(schema.Dialect).Syntax().Tokenize(expression)
			assert.True(t, strings.HasPrefix(expression, tokens.At(0).Lead+tokens.String()))

			// No text escapes from its statement, or from the brackets that hold the columns.
			to := all[(i+1)%len(all)]
			create := to.(schema.Dialect).Syntax().Tokenize(translated(from, to, expression).Before[0] + ";")
			assert.Equal(t, len(create)-1, create.Index(";"))
			assert.Contains(t, []int{6, 7}, len(create.FromGroup()[0].Inside.Split()))
		}
	})
}
