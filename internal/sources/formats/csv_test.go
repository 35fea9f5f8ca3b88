package formats

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources/sourcetest"
)

// split gives the rows that hold something, and the first fault of any kind.
func split(r io.Reader) (rows [][]string, _ error) {
	c := newCSVReader(bufio.NewReader(r), "a.csv", dialect{delimiter: ",", quote: `"`, escape: NoEscape})
	for {
		row, err := nextFilled(c)
		switch {
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return rows, err
		case row.err != nil:
			return rows, row.err
		}
		rows = append(rows, slices.Clone(row.cells))
	}
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"id,b\n1,2\n", "id,\"a\"\"\nb\",\n\n,é", "id;x\r\n\"1\" ;5\"\r", "T\nid, n\n1, \"a\"b\"\n", "id,n\n\"\xc3\",\xa9",
		"id,n\n1,\"\\\"a\"\nn,id\n\\N,\\\n\n(1 row)\n\x1a"} {
		f.Add(seed)
	}
	s := &Decoder{
		Decoding: &Decoding{Table: Table{Columns: map[string]Column{"n": {Type: DecimalColumn}}}},
		wanted:   wanted{required: []string{"id"}, all: []string{"id", "n"}},
	}
	headerless := &Decoder{Decoding: &Decoding{Table: Table{HeaderRow: NoHeader, Escape: BackslashEscape, PadRows: true, KeepQuoted: true}}}
	f.Fuzz(func(t *testing.T, data string) {
		rows, err := split(strings.NewReader(data))
		piecemeal, piecemealErr := split(iotest.OneByteReader(strings.NewReader(data)))
		require.Equal(t, rows, piecemeal)
		require.Equal(t, err, piecemealErr)

		// What the standard library accepts is read alike, except that it drops CRs and keeps Ctrl-Z.
		standard := csv.NewReader(strings.NewReader(data))
		standard.FieldsPerRecord = -1
		if want, standardErr := standard.ReadAll(); standardErr == nil && utf8.ValidString(data) && !strings.ContainsAny(data, "\r"+ctrlZ) {
			want = slices.DeleteFunc(want, func(cells []string) bool { return !slices.ContainsFunc(cells, filled) })
			require.NoError(t, err)
			require.True(t, slices.EqualFunc(want, rows, slices.Equal), "%q, not %q", rows, want)
		}

		// The check finds every fault that the reading would.
		for _, s := range []*Decoder{s, headerless} {
			require.Equal(t, s.readDelimited(strings.NewReader(data), "a.csv", CSV, nil), s.readDelimited(strings.NewReader(data), "a.csv", CSV, func(row connector.Row) error {
				_, err := item.Encode(row.Value)
				return err
			}))
		}
	})
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"1", "-1,234.50", "1.234", "12,34,567", "1e+5", "−.5", "1 000,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseNumber(text, "")
		if err != nil {
			require.ErrorContains(t, err, item.Preview(text))
			return
		}
		v, err := item.Decode([]byte(got))
		require.NoError(t, err)
		require.Equal(t, json.Number(got), v)
		digits := func(s string) string {
			return strings.TrimLeft(strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' }), ""), "0")
		}
		require.Equal(t, digits(text), digits(got))
	})
}

func TestARowPastTheLimitFailsAloneAndIsNotHeld(t *testing.T) {
	parts, piece := []io.Reader{strings.NewReader("1,\"")}, bytes.Repeat([]byte("x"), 1<<20)
	for range item.MaxSize>>20 + 2 {
		parts = append(parts, bytes.NewReader(piece))
	}
	parts = append(parts, strings.NewReader("\n\",b\n"+strings.Repeat(",", maxCells)+"\n2,c\n"))
	c := newCSVReader(bufio.NewReader(io.MultiReader(parts...)), "a.csv", dialect{delimiter: ",", quote: `"`, escape: NoEscape})
	for range 2 {
		row, err := c.next()
		require.NoError(t, err)
		assert.ErrorIs(t, row.err, item.ErrTooLarge)
		assert.LessOrEqual(t, len(c.text), item.MaxSize)
	}
	row, err := c.next()
	require.NoError(t, err)
	assert.Equal(t, &record{line: 4, cells: []string{"2", "c"}}, row)
}

// Each file is the same table, as psql 15, MariaDB 10.11 or sqlite3 exported it.
func TestDatabaseExportsArriveExactly(t *testing.T) {
	var want []any
	for i, v := range []any{
		"cr\rfirst", nil, "", "plain", `"quoted"`, `12"`, "a\tb", "two\nlines, here", "crlf\r\nx", "ends\r", `C:\new\`, `\N`, "a,b", " Zoë ", "z\x1a",
	} {
		want = append(want, item.Object{"id": strconv.Itoa(i + 1), "a": v, "b": v})
	}
	const names, quotedText, escaped = "column_names: [id, a, b], ", "nulls: [''], keep_quoted: true", "escape: backslash"
	for name, settings := range map[string]string{
		"copy.csv": quotedText, "copy_headerless.csv": names + quotedText, "sqlite.csv": quotedText, "copy_escaped.csv": quotedText + ", escape: quoted",
		"copy.tsv": names + escaped + ", quote: none", "outfile.tsv": names + escaped + ", quote: none",
		"outfile.csv": names + escaped, "outfile_crlf.csv": names + escaped, "batch.tsv": escaped + ", quote: none, nulls: ['NULL']",
	} {
		data, err := os.ReadFile("testdata/exports/" + name)
		require.NoError(t, err)
		rows, err := sourcetest.Collect(t, one(t, name, string(data), settings, "."))
		require.NoError(t, err, name)
		var got []any
		for _, row := range rows {
			assert.NoError(t, row.Err, name)
			got = append(got, row.Value)
		}
		assert.Equal(t, want, got, name)
	}
}

func TestBackslashes(t *testing.T) {
	for _, c := range []struct{ data, settings, want string }{
		{`"say \"hi\", ok"`, "", `say \"hi\", ok`},
		{`"12\""`, "", `12\"`},
		{`"C:\dir\"`, "", `C:\\dir\\`},
		{`"a\""b"`, "", `a\\\"b`},
		{`a\nb\N`, "", `a\\nb\\N`},
		{`"\"C:\new\\"`, "escape: quoted", `\"C:\\new\\`},
		{`C:\\new\`, "escape: quoted", `C:\\\\new\\`},
		{`\Nope\,\d\0`, "escape: backslash", `\\Nope,\\d\u0000`},
	} {
		assert.Equal(t, []string{`{"id":"` + c.want + `","n":"1"}`}, sourcetest.Shown(t, one(t, "a.csv", "id,n\n"+c.data+",1\n", c.settings, ".")), c.data)
	}
	sourcetest.Refused(t, one(t, "a.csv", "id\n\"\\\"a\\\"\"\nC:\\new\n", "", "."), "a.csv:3:", "set `escape: backslash`")
	sourcetest.Refused(t, one(t, "a.csv", "id\n\"12\\\"\"\n", "escape: none", "."), "never closes")
	sourcetest.Refused(t, one(t, "a.csv", "id\na\\", "escape: backslash", "."), "cut off")
	sourcetest.Refused(t, one(t, "a.tsv", "id\tn\n1\t\"a\"\n", "escape: backslash", "."), "set `quote: none`")
	assert.Contains(t, sourcetest.Shown(t, one(t, "a.csv", "id,n\n1,a\\,b\n", "", "."))[0], "set `escape: backslash`")
}

func TestAStrayQuoteSwallowsNoRows(t *testing.T) {
	for _, data := range []string{
		"id,size\n1,\"big\n2,small\n3,12\"\n",
		"id,size\n1,\"big\n2,12\"\n",
		"id,size,n\r\n1,\"big,a\r\n\r\n2,small,b\r\n3,ragged\r\n4,12\",c\r\n",
		"id\n\"big\nsmall\n12\"\n",
		"size,id\n\"big,1\n12\",2\n",
		"id,\"size\n1,12\"\n2,small\n",
		"id, size\n1, \"big\n2, 12\"\n",
	} {
		for name, delimiter := range map[string]string{"a.csv": ",", "a.tsv": "\t"} {
			data := strings.ReplaceAll(data, ",", delimiter)
			sourcetest.Refused(t, one(t, name, data, "", "."), "could be rows of their own", "`quote: none`")
			assert.Len(t, sourcetest.Shown(t, one(t, name, data, "quote: none", ".")), strings.Count(strings.ReplaceAll(data, "\r\n\r", ""), "\n")-1)
			assert.Len(t, sourcetest.Shown(t, one(t, name, data, `quote: '"'`, ".")), 1)
		}
	}
	sourcetest.Refused(t, one(t, "a.tsv", "id\ta\tb\n1\t\"big\n2\t12\"\n", "pad_rows: true", "."), "could be rows of their own")
}

func TestCellsOfSeveralLines(t *testing.T) {
	for _, cell := range []string{"a\nb", "12 Main St\nSpringfield, IL", "a,b\n1,2", "say \"hi\"\nx,y", "a\nb\nc\n1,200"} {
		rows, err := sourcetest.Collect(t, one(t, "a.csv", "id,n\n1,\""+strings.ReplaceAll(cell, `"`, `""`)+"\"\n", "", "."))
		require.NoError(t, err)
		assert.Equal(t, item.Object{"id": "1", "n": cell}, rows[0].Value)
	}
}

func TestPlainCellsAreReadAsAnyOthers(t *testing.T) {
	records := func(text string, d dialect, fast bool) (seen []string) {
		c := newCSVReader(bufio.NewReaderSize(strings.NewReader(text), 1024), "a.csv", d)
		c.hasFastPath = fast
		for {
			row, err := c.next()
			if err != nil {
				return append(seen, err.Error())
			}
			seen = append(seen, fmt.Sprintf("%#v", []any{
				row.line, row.breaks, fmt.Sprintf("%q %v %v", row.cells, row.details, row.err), row.multiline, row.mayHoldRows, row.unended,
			}))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 3000 {
		d := dialect{
			delimiter: pick(",", ",", "\t", " "), quote: pick(`"`, `"`, "'", ""), keepQuoted: random.IntN(8) == 0, quoteInDoubt: random.IntN(8) == 0,
			escape: []Escape{NoEscape, NoEscape, detectedEscape, QuotedEscape, BackslashEscape}[random.IntN(5)],
		}
		newline := pick("\n", "\r\n", "\r")
		// The padding puts the end of the reader's buffer among the cells.
		text := strings.Repeat("x", 950+random.IntN(80)) + newline
		for range 20 {
			if random.IntN(8) == 0 {
				text += pick(d.quote, d.quote+d.quote, `\`, `\N`, "\n", "\r", "\r\n", " ", ctrlZ, "\xc3", "\xa9")
			}
			text += pick("", "a", "é b", d.quote+"a"+d.delimiter+"b"+d.quote, d.quote+d.quote) + pick(d.delimiter, d.delimiter, newline)
		}
		text += pick("", "a", d.quote+"a"+d.quote, ctrlZ)
		require.Equal(t, records(text, d, false), records(text, d, true), "%+v %q", d, text[950:])
	}
}
