package formats

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/sourcetest"
)

func utf16LE(text string) string {
	out, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(text)
	return out
}

func TestSavedFormsGiveTheCleanResult(t *testing.T) {
	const clean = "id,email,first_name\n007,a@x,Zoë\n7,b@x,\n"
	const body = "007,a@x,Zoë\n7,b@x,\n"
	swap := func(from, to string) string { return strings.ReplaceAll(clean, from, to) }
	for name, c := range map[string]struct{ data, settings string }{
		"clean":                     {data: clean},
		"BOM":                       {data: "\uFEFF" + clean},
		"BOM and quote":             {data: "\uFEFF" + swap("id", `"id"`)},
		"UTF-16":                    {data: utf16LE("\uFEFF" + swap(",", "\t"))},
		"CRLF":                      {data: swap("\n", "\r\n")},
		"CR":                        {data: swap("\n", "\r")},
		"CRCRLF":                    {data: swap("\n", "\r\r\n")},
		"no last break":             {data: strings.TrimSpace(clean)},
		"semicolons":                {data: swap(",", ";")},
		"pipes":                     {data: swap(",", "|")},
		"sep line":                  {data: "sep=;\n" + swap(",", ";")},
		"spaces":                    {data: "id, \"email\", first_name\n007, a@x, \"Zoë\" \n7, b@x, \n"},
		"all quoted":                {data: "\"id\";\"email\";\"first_name\"\n\"007\";\"a@x\";\"Zoë\"\n\"7\";\"b@x\";\"\"\n"},
		"header case":               {data: "ID, Email ,First Name\n" + body},
		"empty rows":                {data: "\n,,\n" + swap("\n", "\n\n , ,\n")},
		"title":                     {data: "Contacts; July, 2024\n\n\"Acme\" export\n" + clean},
		"padded title":              {data: "Contacts;;\n;;\n" + swap(",", ";")},
		"empty columns":             {data: ",id,email,first_name,,\n,007,a@x,Zoë,,\n,7,b@x,\n"},
		"joined exports":            {data: swap("7,b", "\uFEFFid,email,first_name\n7,b")},
		"gzip":                      {data: sourcetest.Packed(clean[:25]) + sourcetest.Packed(clean[25:])},
		"delimiter":                 {swap(",", "¦"), "delimiter: ¦"},
		"long delimiter":            {swap(",", "||"), "delimiter: '||'"},
		"tab":                       {swap(",", "\t"), `delimiter: '\t'`},
		"single quotes":             {swap("Zoë", "'Zoë'"), `quote: "'"`},
		"encoding":                  {swap("ë", "\xeb"), "encoding: windows-1252"},
		"BOM and encoding":          {"\uFEFF" + clean, "encoding: windows-1252"},
		"header_row":                {"a,b,c,d\n\"open\n\n" + clean, "header_row: 4"},
		"Ctrl-Z":                    {data: clean + "\x1a"},
		"Ctrl-Z in the last row":    {data: strings.TrimSpace(clean) + "\x1a"},
		"Ctrl-Z on a line":          {data: swap("\n", "\r\n") + "\x1a\x1a\r\n"},
		"another order":             {data: swap("7,b@x,\n", "First Name,ID,email\n,7,b@x\n")},
		"repeated in capitals":      {data: swap("7,b", "ID,EMAIL,FIRST_NAME\n7,b")},
		"sqlcmd":                    {"id,email,first_name\n--,-----,----------\n" + body + "\n(2 rows affected)", "totals: skip"},
		"no header":                 {body, "column_names: [id, email, first_name]"},
		"no header, semicolons":     {strings.ReplaceAll(body, ",", "; "), "column_names: [id, email, first_name]"},
		"no header, last delimiter": {strings.ReplaceAll(body, "\n", ",\n"), "column_names: [id, email, first_name]"},
		"names and a header":        {clean, "column_names: [id, email, first_name]"},
		"names over a header":       {"Title\nx,y,z\n" + body, "column_names: [id, email, first_name], header_row: 2"},
		"pad_rows":                  {swap("b@x,", "b@x"), "pad_rows: true"},
	} {
		assert.Equal(t, []string{`{"email":"a@x","first_name":"Zoë","id":"007"}`, `{"email":"b@x","first_name":"","id":"7"}`},
			sourcetest.Shown(t, one(t, "a.csv", c.data, c.settings, "{id, email, name: .first_name}")), name)
	}
}

func TestCellsArriveAsWritten(t *testing.T) {
	data := "id\n\" a \"\n\"x\r\ny\"\"\"\n5\" nail\n1e5\nNULL\n =1+1\na\rb\na\x00\n"
	assert.Equal(t, sourcetest.IDs(" a ", `x\r\ny\"`, `5\" nail`, "1e5", "NULL", " =1+1", `a\rb`, `a\u0000`), sourcetest.Shown(t, one(t, "a.csv", data, "", ".")))
	assert.Equal(t, []string{`{"a,b":"\"x\" y","id":"1"}`}, sourcetest.Shown(t, one(t, "a.tsv", "id\ta,b\n1\t\"x\" y\n", "quote: none", ".")))
	assert.Equal(t, []string{`{"id":"1","name":"x"}`, `{"id":"2","name":" y"}`}, sourcetest.Shown(t, one(t, "a.csv", "id, name\n1,x\n2, y\n", "", ".")))
	assert.Equal(t, []string{`{"a":"x","b":"y, z","id":"1"}`}, sourcetest.Shown(t, one(t, "a.csv", "id, a, b\n1, x,\"y, z\"\n", "", ".")))
	assert.Equal(t, sourcetest.IDs("a;b"), sourcetest.Shown(t, one(t, "a.csv", "id\na;b\n", "", ".")))
}

func TestARowThatDoesNotFitFailsAlone(t *testing.T) {
	s := one(t, "a.csv", "id,name,city\n1,\"two\nlines\",x\n\n2,Smith, John,\n3,Lee\n4,\"Al\" Bo,x\n5,ok,x\n", "", ".")
	got := sourcetest.Shown(t, s)
	require.Len(t, got, 5)
	assert.Contains(t, got[1], "a.csv:5: row has 4 cells, the header has 3")
	assert.Contains(t, got[2], "a.csv:6: row has 2 cells, the header has 3")
	assert.Contains(t, got[3], "a.csv:7: text follows the closing quote")
	assert.Equal(t, `{"city":"x","id":"5","name":"ok"}`, got[4])
	rows, _ := sourcetest.Collect(t, s)
	assert.Equal(t, "2", rows[1].Value.(item.Object)["id"])

	assert.Contains(t, sourcetest.Shown(t, one(t, "a.csv", "id,name,\n1,Smith, John\n", "", "."))[0], "row has 3 cells, the header has 2")
}

func TestFaultsThatCouldHideRowsEndTheSource(t *testing.T) {
	for data, want := range map[string]string{
		"id,a\n1,\"x\n2,y\n":             "a.csv:2: a quote opens here and never closes",
		"id,a\n1,\"x\n2,\"y\"\n":         "a.csv:2: a quote opens here and does not close",
		"id,a\n1,\"x \"y\"\nz\"\n":       "a.csv:2: a quote opens here and does not close",
		"id,a,b\n1,\"x,y\n2,z,5\"\n":     "a.csv:2: this row does not fit the header, and a quote",
		"id,a,b\n1,x,y\n2,x":             "a.csv:3: the file ends after 2 of this row's 3 cells",
		"id,a\n1,\xc3,\xa9\n":            "a.csv:2: the text is not UTF-8",
		"\uFEFFid,a\n1,\xe9\n":           "set `encoding`",
		utf16LE("id,a\n1,x\n"):           "set `encoding`",
		"key,kind\n1,x\n2,id\n3,y\n":     "row 1 above it looks like more than a title",
		"1,x\nid,a\n2,y\n":               "set `header_row: 2`",
		"id,id\n1,2\n":                   "columns 1 and 2",
		"ID,Id\n1,2\n":                   "rename one",
		"id:name\n1:x\n":                 "set `delimiter`",
		"1,Ada\n2,Bob\n":                 "If the table has no header, set `column_names`",
		"id,a,b\n1,x,y\nb,c,id\n":        "a.csv:3: this row looks like a header with other columns",
		"id,a,b\n1,x,y\nAnn Lee,x":       "seems to be cut off",
		strings.Repeat("x\n", 60) + "id": "set `header_row`",
	} {
		sourcetest.Refused(t, one(t, "a.csv", data, "", "."), want)
	}
	sourcetest.Refused(t, one(t, "a.csv", "id,a\n1,x\nid,a,b\n2,y,z\n", "", "{id, b}"), "row 1 above it")
	sourcetest.Refused(t, one(t, "a.csv", "T\n\nid\n1\n", "header_row: 2", "."), "row 2 is empty")
	sourcetest.Refused(t, one(t, "a.csv", "id\n\xe9\n", "encoding: utf-8", "."), "not UTF-8")
}

func TestAMissingColumnIsAnErrorBeforeAnyRow(t *testing.T) {
	const data = "Contacts\nid,email,phone\n1,a@x,2\n"
	sourcetest.Refused(t, one(t, "a.csv", data, "", "{id, to: .emial, p: .fone}"), "a.csv:2:", `"emial" (did you mean "email"?), "fone" (did you mean "phone"?)`)
	sourcetest.Refused(t, one(t, "a.csv", data, "columns: {phnoe: integer}", "."), `"phnoe" (did you mean "phone"?)`)
	assert.Len(t, sourcetest.Shown(t, one(t, "a.csv", data, "", `{id, name: (.nickname // .email)}`)), 1)
}

func TestARowOfTotalsIsNotTakenForAnItem(t *testing.T) {
	const data = "id,n\nTotal,1\nb,2\nGrand total:,\"$1,003.00\"\n\n"
	items := []string{`{"id":"Total","n":"1"}`, `{"id":"b","n":"2"}`}
	got := sourcetest.Shown(t, one(t, "a.csv", data, "", "."))
	assert.Equal(t, items, got[:2])
	assert.Contains(t, got[2], "a.csv:4: the last row reads like a sum")
	assert.Equal(t, items, sourcetest.Shown(t, one(t, "a.csv", data, "totals: skip", ".")))
	assert.Equal(t, `{"id":"Grand total:","n":"$1,003.00"}`, sourcetest.Shown(t, one(t, "a.csv", data, "totals: keep", "."))[2])
	assert.Equal(t, `{"id":"Total","n":"Paris 8"}`, sourcetest.Shown(t, one(t, "a.csv", "id,n\nb,2\nTotal,Paris 8\n", "", "."))[1])
}

func TestNotesBelowTheTableAreTreatedLikeTotals(t *testing.T) {
	const table = "id,n,m\nAnn Lee,1,x\nBo,2,y\n"
	items := sourcetest.Shown(t, one(t, "a.csv", table, "", "."))
	for footer, rows := range map[string]int{
		"(2 rows affected)\n": 1, "(2 rows)": 1, "Source: sales,,\n": 1, "*provisional,,\n": 1, ",,\nConfidential,,\n": 1,
		"Prices exclude tax,,\n": 1, "Total,3,\nSource: ONS, 2024\nAcme,,\n": 3,
	} {
		got := sourcetest.Shown(t, one(t, "a.csv", table+footer, "", "."))
		require.Len(t, got, 2+rows, footer)
		for _, row := range got[2:] {
			assert.Contains(t, row, "set `totals: skip`", footer)
		}
		assert.Equal(t, items, sourcetest.Shown(t, one(t, "a.csv", table+footer, "totals: skip", ".")), footer)
	}
	for _, last := range []string{"Cy Young,,\n", "\n7,,\n", "Note: x,,\nDi,3,z\n", "Dr. Cy (jr),3,\n"} {
		assert.Len(t, sourcetest.Shown(t, one(t, "a.csv", table+last, "totals: skip", ".")), 2+strings.Count(last, ",")/2, last)
	}
	assert.Len(t, sourcetest.Shown(t, one(t, "a.csv", table+strings.Repeat("Note: x,,\n", maxFooterRows+1), "totals: skip", ".")), 3+maxFooterRows)
	assert.Equal(t, `{"id":"Source: sales","m":"","n":""}`, sourcetest.Shown(t, one(t, "a.csv", table+"Source: sales,,\n", "totals: keep", "."))[2])
	assert.Equal(t, sourcetest.IDs("a", "b c"), sourcetest.Shown(t, one(t, "a.csv", "id\na\nb c\n(2 rows)\n", "totals: skip", ".")))
	assert.Empty(t, sourcetest.Shown(t, one(t, "a.csv", "id,n\n(0 rows)\n", "totals: skip", ".")))
	assert.Len(t, sourcetest.Shown(t, one(t, "a.csv", strings.Repeat(table+"(2 rows)\n", 2), "totals: skip", ".")), 4)
}

func TestARowLikeTheHeaderCanBeAnItem(t *testing.T) {
	assert.Equal(t, []string{`{"a":"c","b":"id","id":"b"}`}, sourcetest.Shown(t, one(t, "a.csv", "id,a,b\nb,c,id\n", "header_row: 1", ".")))
	assert.Equal(t, []string{`{"a":"id","id":"id"}`}, sourcetest.Shown(t, one(t, "a.csv", "id,a\nid,id\n", "", ".")))
	sourcetest.Refused(t, one(t, "a.csv", "x,y\n1,2\ny,x\n", "header_row: 1, column_names: [id, a]", "."), "another order")
}

// byPosition reads a table under `header_row: none`.
func byPosition(t *testing.T, data string, format FileFormat, reads ...string) []string {
	d := New(&Decoding{Format: format, Table: Table{HeaderRow: NoHeader}}, connector.SourceEnv{Reads: reads})
	file := FromSection("a", io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))))
	return sourcetest.Shown(t, sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		return d.Read(ctx, []File{file}, emit)
	}))
}

func TestATableWithNoHeader(t *testing.T) {
	assert.Equal(t, []string{`{"column_1":"1","column_2":"Lee, Ann, Dr"}`, `{"column_1":"2","column_2":""}`,
		"a:3: row has 3 cells, the first row has 2; a cell that holds the delimiter needs quotes"},
		byPosition(t, "1;Lee, Ann, Dr\n2;\n3;x;y\n", CSV, "column_1"))
	assert.Equal(t, []string{`{"id":7,"n":1.5}`}, sourcetest.Shown(t, one(t, "a.csv", "007,1.5\n", "column_names: [id, n], columns: {id: integer, n: decimal}", ".")))
	assert.Equal(t, sourcetest.IDs("a;b"), sourcetest.Shown(t, one(t, "a.csv", "a;b\n", "column_names: [id]", ".")))
	assert.Contains(t, sourcetest.Shown(t, one(t, "a.csv", "1,x,y\n", "column_names: [id, n]", "."))[0], "row has 3 cells, `column_names` has 2")
	const titled, names = "Orders,\n\n1,x\n", "column_names: [id, n], "
	assert.Contains(t, sourcetest.Shown(t, one(t, "a.csv", titled, names, "."))[0], "reads like a title")
	assert.Equal(t, []string{`{"id":"1","n":"x"}`}, sourcetest.Shown(t, one(t, "a.csv", titled, names+"header_row: 1", ".")))
	assert.Equal(t, `{"id":"Orders","n":""}`, sourcetest.Shown(t, one(t, "a.csv", titled, names+"header_row: none", "."))[0])
	sourcetest.Refused(t, one(t, "a.csv", "1;2,5\n2;3,5\n", "column_names: [id, n]", "."), "set `delimiter`")
	sourcetest.Refused(t, one(t, "a.csv", "1,x\n", "header_row: none", "."), `"id"`, "`column_names`")
}

func TestColumnNames(t *testing.T) {
	for _, c := range []struct{ header, jq, want string }{
		{"id,Email,Other", `{id, e: (.email // "")}`, `{"Other":"c","email":"b","id":"a"}`},
		{"id,Email,email", `{id, email}`, `{"Email":"b","email":"c","id":"a"}`},
		{"id,Email,x", `{id, e: (.email // .Email)}`, `{"Email":"b","id":"a","x":"c"}`},
		{"id,GRÖSSE,Cafe\u0301", `{id, a: ."größe", b: ."café"}`, `{"café":"c","größe":"b","id":"a"}`},
		{"id,note,note", `.`, `{"id":"a","note":"b","note_2":"c"}`},
		{",id, x ", `.`, `{"column_1":"a","id":"b","x":"c"}`},
		{",id,column_1", `.`, `{"column_1":"c","column_1_":"a","id":"b"}`},
	} {
		assert.Equal(t, []string{c.want}, sourcetest.Shown(t, one(t, "a.csv", c.header+"\na,b,c\n", "", c.jq)), c.header)
	}
}

func TestTypedCells(t *testing.T) {
	for settings, cells := range map[string]map[string]string{
		"nulls: ['', 'N/A']": {"": "null", "N/A": "null", "n/a": `"n/a"`},
		"columns: {v: decimal}, nulls: '-'": {
			"12345678901234567.890": "12345678901234567.890", " -0.50 ": "-0.50", "+007": "7", ".5": "0.5", "0.125": "0.125", "1.5E-3": "1.5E-3",
			"12,5": "12.5", "1,234.5": "1234.5", "1.234,5": "1234.5", "1.234.567": "1234567", "1\u202F234": "1234", "−1'234.5": "-1234.5",
			"12,34,567": "1234567", "": "null", " - ": "null",
			"(1,234.50)": "-1234.50", "7,25-": "-7.25", "(-7)": "!not a number", "-7-": "!not a number", "()": "!not a number",
			"1.234": "! is ambiguous: it is 1.234 with `decimal: \".\"` and 1234", "1,234": "!`decimal: \",\"`",
			"1.2.3": "!not a number", "12,34,5": "!not a number", "$5": "!not a number", "5%": "!not a number", "NaN": "!not a number", "1 2": "!not a number",
		},
		"columns: {v: decimal}, decimal: '.'": {"1.234": "1.234", "1,234": "1234", "12,5": `!decimal mark "."`},
		"columns: {v: decimal}, decimal: ','": {"1.234": "1234", "1,234": "1.234", "12.5": `!decimal mark ","`, "0.125": "!decimal mark"},
		"columns: {V: integer}": {
			"9007199254740993": "9007199254740993", "7.0": "7", "7.5": "!not a whole number", "1.000": "!ambiguous", "1.23457E+15": "!rounded",
		},
		"columns: {v: boolean}": {"TRUE": "true", "no": "false", "0": "false", "ja": "!not true, false"},
		"columns: {v: json}":    {"[1.0]": "[1.0]", "[1": "!not JSON"},
		"columns: {v: date}": {
			"2024-07-01": `"2024-07-01"`, "2024-07-01 00:00:00": `"2024-07-01"`, "2024-07-01 09:30": `"2024-07-01T09:30:00"`, "31/07/2024": `"2024-07-31"`,
			"03/04/2024": `!3 April or 4 March; under ` + "`columns`" + `, give the format, as in {date: "%d/%m/%Y"} or {date: "%m/%d/%Y"}`, "0000-00-00": "!not a date",
		},
		`columns: {v: {date: "%d.%m.%Y"}}`: {"3.4.2024": `"2024-04-03"`, "31.02.2024": "!not a day", "2024-04-03": "!does not fit"},
		"columns: {v: timestamp}":          {"2024-07-01": `"2024-07-01T00:00:00"`, "2024-07-01 10:00:00.123456+02": `"2024-07-01T10:00:00.123456+02:00"`},
	} {
		for cell, want := range cells {
			got := sourcetest.Shown(t, one(t, "a.csv", "id;v\n1;"+cell+"\n", settings, "."))[0]
			if phrase, fails := strings.CutPrefix(want, "!"); fails {
				assert.Contains(t, strings.ToLower(got), `a.csv:2: column "v": `, cell)
				assert.Contains(t, got, phrase)
			} else {
				assert.Contains(t, strings.ToLower(got), strings.ToLower(`"v":`+want), cell)
				assert.Regexp(t, `\Q:`+want+`\E[,}]`, got)
			}
		}
	}
}

func TestARowWithABadCellKeepsItsIdentity(t *testing.T) {
	rows, err := sourcetest.Collect(t, one(t, "a.csv", "v,id\nx,7\n", "columns: {v: decimal}", "."))
	require.NoError(t, err)
	require.Error(t, rows[0].Err)
	assert.Equal(t, item.Object{"id": "7"}, rows[0].Value)
}

func TestNotesAfterARowCountInATableOfOneColumn(t *testing.T) {
	s := one(t, "a.csv", "id\na\nb\n\n(2 rows affected)\n\nCompletion time: 2024-07-01T09:30:00\n", "totals: skip", "{id}")
	assert.Equal(t, sourcetest.IDs("a", "b"), sourcetest.Shown(t, s))
}
