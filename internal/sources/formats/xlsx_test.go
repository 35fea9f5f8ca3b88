package formats

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources/sourcetest"
)

func styled(cell string, style excelize.Style) func(*excelize.File) error {
	return func(f *excelize.File) error {
		id, err := f.NewStyle(&style)
		if err != nil {
			return err
		}
		return f.SetCellStyle("Sheet1", cell, cell, id)
	}
}

// rawParts are those of a workbook with this sheet. Style 1 is a date.
func rawParts(sheet string) map[string]string {
	return map[string]string{
		"_rels/.rels": `<R><Relationship Type="x/officeDocument" Target="xl/book.xml"/></R>`,
		"xl/book.xml": `<workbook xmlns:r="r"><sheets><sheet name="One" r:id="a"/></sheets></workbook>`,
		"xl/_rels/book.xml.rels": `<R><Relationship Id="a" Target="/xl/one.xml"/><Relationship Type="x/styles" Target="styles.xml"/>` +
			`<Relationship Type="x/sharedStrings" Target="texts.xml"/></R>`,
		"xl/styles.xml": `<s><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></s>`,
		"xl/texts.xml":  `<sst><si><t>id</t></si><si><r><t>東</t></r><r><rPr/><t>京</t></r><rPh><t>トウキョウ</t></rPh></si></sst>`,
		"xl/one.xml":    sheet,
	}
}

func rawBook(sheet string) string { return zipped(rawParts(sheet), nil) }

// zipped stores parts as they are, after any that first writes.
func zipped(parts map[string]string, first func(*zip.Writer)) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	if first != nil {
		first(archive)
	}
	for name, text := range parts {
		w, _ := archive.CreateHeader(&zip.FileHeader{Name: name})
		_, _ = w.Write([]byte(text))
	}
	_ = archive.Close()
	return out.String()
}

func underHeader(cells string) string {
	return `<worksheet><sheetData><row><c t="s"><v>0</v></c></row><row>` + cells + `</row></sheetData></worksheet>`
}

func TestASheetReadsLikeCSV(t *testing.T) {
	data := sourcetest.Book(t, [][]any{{"Contacts"}, {}, {nil, "ID", "Email", "n"}, {nil, "007", "a@x", 19.99}, {}, {nil, 7, nil, true}, {nil, 8}, {nil, 9, nil, nil, "note"}})
	want := []string{
		`{"email":"a@x","id":"007","n":"19.99"}`, `{"email":"","id":"7","n":"true"}`, `{"email":"","id":"8","n":""}`,
		`a.xlsx:8: row has 5 cells, the header has 4; give the column that holds "note" a name`,
	}
	assert.Equal(t, want, sourcetest.Shown(t, one(t, "a.xlsx", data, "", "{id, email}")))
	assert.Equal(t, want, sourcetest.Shown(t, one(t, "a.xlsx", sourcetest.Packed(data), "header_row: 3", "{id, email}")))
}

func TestDatesAndCodesAreWhatTheSheetShows(t *testing.T) {
	for _, c := range []struct {
		value    any
		builtin  int
		custom   string
		date1904 bool
		want     string
	}{
		{value: 45474, builtin: 14, want: "2024-07-01"},
		{value: 44012, builtin: 14, date1904: true, want: "2024-07-01"},
		{value: 0, builtin: 14, date1904: true, want: "1904-01-01"},
		{value: 1, builtin: 15, want: "1900-01-01"},
		{value: 59, builtin: 14, want: "1900-02-28"},
		{value: 61, builtin: 14, want: "1900-03-01"},
		{value: 45474, custom: `[$-407]dd\.mm\.yyyy;@`, want: "2024-07-01"},
		{value: 45474, builtin: 31, want: "2024-07-01"},
		{value: time.Date(2024, 7, 1, 23, 59, 59, 0, time.UTC), builtin: 22, want: "2024-07-01T23:59:59"},
		{value: 45474.500001446759, custom: "yyyy-mm-dd hh:mm:ss.000", want: "2024-07-01T12:00:00.125"},
		{value: 0.395833333333333, custom: "h:mm AM/PM", want: "09:30:00"},
		{value: 1.5, custom: "[h]:mm", want: "36:00:00"},
		{value: 45474, custom: `[Red]0 "days"`, want: "45474"},
		{value: 1234.5678, custom: `#,##0.00\ "m"`, want: "1234.5678"},
		{value: 0.15, builtin: 9, want: "0.15"},
		{value: 501, custom: "00000", want: "00501"},
		{value: 12345, custom: `000\-0000`, want: "001-2345"},
		{value: 123456789, custom: "0#########", want: "0123456789"},
		{value: 12345, custom: "0#########", want: "012345"},
		{value: 501, custom: "[<=99999]00000;00000-0000", want: "00501"},
		{value: 0, custom: "[<=99999]00000;00000-0000", want: "00000"},
		{value: 21341234, custom: "[<=99999]00000;00000-0000", want: "02134-1234"},
		{value: 2125551234, custom: `[<=9999999]###\-####;\(###\)\ ###\-####`, want: "(212) 555-1234"},
		{value: 612345678, custom: `0#" "##" "##" "##" "##`, want: "06 12 34 56 78"},
		{value: 612345678, custom: `\0#`, want: "0612345678"},
		{value: 42, custom: `[$-409]"INV-"0000_);@`, want: "INV-0042"},
		{value: 1234567, custom: "00000", want: "1234567"},
		{value: 501.5, custom: "00000", want: "501.5"},
		{value: -5, custom: "00000", want: "-5"},
		{value: 1234, custom: `"$"#\ ##0`, want: "1234"},
	} {
		style := excelize.Style{NumFmt: c.builtin}
		if c.custom != "" {
			style.CustomNumFmt = &c.custom
		}
		data := sourcetest.Book(t, [][]any{{"id"}, {c.value}}, styled("A2", style), func(f *excelize.File) error {
			return f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &c.date1904})
		})
		assert.Equal(t, sourcetest.IDs(c.want), sourcetest.Shown(t, one(t, "a.xlsx", data, "", ".")), c)
	}
}

func TestTypedCellsOfASheetNeedNoSettings(t *testing.T) {
	date := excelize.Style{NumFmt: 14}
	data := sourcetest.Book(t, [][]any{{"id", "on", "at"}, {1.234, 45474.5, 45474.5}, {"1.234", "02.07.2024"}}, styled("B2", date), styled("C2", date))
	assert.Equal(t, []string{`{"at":"2024-07-01T12:00:00","id":1.234,"on":"2024-07-01"}`, `{"at":null,"id":1234,"on":"2024-07-02"}`},
		sourcetest.Shown(t, one(t, "a.xlsx", data, `decimal: ",", columns: {id: decimal, on: {date: "%d.%m.%Y"}, at: timestamp}`, ".")))
}

func TestManySharedTexts(t *testing.T) {
	rows, ids := [][]any{{"id"}}, []string{}
	for i := range 2*textsPerPage + 1 {
		ids = append(ids, fmt.Sprint("text ", i))
		rows = append(rows, []any{ids[i]})
	}
	assert.Equal(t, sourcetest.IDs(ids...), sourcetest.Shown(t, one(t, "a.xlsx", sourcetest.Book(t, rows), "", ".")))
}

func TestAHiddenTimeIsKeptUnlessTheColumnIsADay(t *testing.T) {
	data := sourcetest.Book(t, [][]any{{"id"}, {45474.75}}, styled("A2", excelize.Style{NumFmt: 14}))
	for settings, want := range map[string]string{
		"": "2024-07-01T18:00:00", "columns: {id: timestamp}": "2024-07-01T18:00:00",
		"columns: {id: date}": "2024-07-01", "columns: {id: string}": "2024-07-01",
	} {
		assert.Equal(t, sourcetest.IDs(want), sourcetest.Shown(t, one(t, "a.xlsx", data, settings, ".")), settings)
	}
}

func TestACodeInANumberColumnIsItsNumber(t *testing.T) {
	data := sourcetest.Book(t, [][]any{{"id"}, {42}}, styled("A2", excelize.Style{CustomNumFmt: new(`"INV-"0000`)}))
	assert.Equal(t, []string{`{"id":42}`}, sourcetest.Shown(t, one(t, "a.xlsx", data, "columns: {id: integer}", ".")))
}

func TestAPlaceholderIsNoResult(t *testing.T) {
	parts := rawParts(underHeader(`<c><f>B1</f><v>0</v></c></row><row><c><f t="array" ref="A3:A4">B1:B2</f><v>0</v></c></row>` +
		`<row><c><v>0</v></c></row><row><c><v>0</v></c></row><row><c><f>B1</f><v>7</v></c>`))
	parts["xl/book.xml"] = strings.Replace(parts["xl/book.xml"], "</sheets>", `</sheets><calcPr calcId="124519" fullCalcOnLoad="1"/>`, 1)
	got := sourcetest.Shown(t, one(t, "a.xlsx", zipped(parts, nil), "", "."))
	require.Len(t, got, 5)
	for _, row := range got[:3] {
		assert.Contains(t, row, "saved without its result; open the file")
	}
	assert.Equal(t, sourcetest.IDs("0", "7"), got[3:])
}

func merged(ranges ...string) func(*excelize.File) error {
	return func(f *excelize.File) (err error) {
		for _, cells := range ranges {
			from, to, _ := strings.Cut(cells, ":")
			err = errors.Join(err, f.MergeCell("Sheet1", from, to))
		}
		return err
	}
}

func withMerges(sheet string, ranges ...string) string {
	return strings.Replace(sheet, "</sheetData>", `</sheetData><x:mergeCells><x:mergeCell ref="`+strings.Join(ranges, `"/><x:mergeCell ref="`)+`"/></x:mergeCells>`, 1)
}

func TestMergedCellsShowTheirValue(t *testing.T) {
	report := sourcetest.Book(t, [][]any{
		{"Orders of July"}, {"id", "a", "b"}, {1, "North", "x"}, {2, nil, "y"}, {3, "both"}, {4, "block"}, {5}, {6, "tall", "z"}, {}, {7}, {"Source: sales"},
	}, merged("A1:C1", "B3:B4", "B5:D5", "B6:C7", "A8:A9", "B8:B9", "C8:C9", "A11:C11"))
	assert.Equal(t, []string{
		`{"a":"North","b":"x","id":"1"}`, `{"a":"North","b":"y","id":"2"}`, `{"a":"both","b":"both","id":"3"}`, `{"a":"block","b":"block","id":"4"}`,
		`{"a":"block","b":"block","id":"5"}`, `{"a":"tall","b":"z","id":"6"}`, `{"a":"","b":"","id":"7"}`,
	}, sourcetest.Shown(t, one(t, "a.xlsx", report, "totals: skip", ".")))

	twoRows := sourcetest.Book(t, [][]any{{"id", "Name"}, {nil, "first", "last"}, {1, "Ann", "Lee"}}, merged("A1:A2", "B1:C1"))
	assert.Equal(t, []string{`{"first":"Ann","id":"1","last":"Lee"}`}, sourcetest.Shown(t, one(t, "a.xlsx", twoRows, "header_row: 2", ".")))
	rows, err := sourcetest.Collect(t, one(t, "a.xlsx", twoRows, "", "."))
	require.NoError(t, err)
	assert.Equal(t, item.Object{"id": "", "Name": "first"}, rows[0].Value)

	// LibreOffice keeps what a merge covers. The list of ranges also lies across two buffers here.
	covered := withMerges(underHeader(`<c><v>1</v></c></row><row><c><v>2</v></c></row><row><c><v>3</v></c>`), "A2:A3")
	padding := strings.Repeat(" ", bufferSize-strings.Index(covered, "<x:mergeCells")-6)
	assert.Equal(t, sourcetest.IDs("1", "3"), sourcetest.Shown(t, one(t, "a.xlsx", rawBook(padding+covered), "", ".")))
}

func TestASheetWithNoHeader(t *testing.T) {
	data := sourcetest.Book(t, [][]any{{1}, {2, 45474, "x"}}, styled("B2", excelize.Style{NumFmt: 14}))
	assert.Equal(t, []string{`{"id":1,"n":"","on":""}`, `{"id":2,"n":"x","on":"2024-07-01"}`},
		sourcetest.Shown(t, one(t, "a.xlsx", data, "column_names: [id, on, n], columns: {id: integer}", ".")))
	assert.Equal(t, []string{`{"column_1":"1","column_2":""}`, `{"column_1":"2","column_2":"2024-07-01","column_3":"x"}`},
		byPosition(t, data, XLSX, "column_2"))
}

var rawCells = map[string]string{
	`<c><v>19.989999999999998</v></c>`:                            `{"id":"19.99"}`,
	`<c><f>0.1+0.2</f><v>0.30000000000000004</v></c>`:             `{"id":"0.3"}`,
	`<c><v>9007199254740993</v></c>`:                              `{"id":"9007199254740993"}`,
	`<c><v>12345678901234567.89</v></c>`:                          `{"id":"12345678901234567.89"}`,
	`<c><v>1.2E-7</v></c>`:                                        `{"id":"0.00000012"}`,
	`<c t="s"><v>1</v></c>`:                                       `{"id":"東京"}`,
	`<c t="inlineStr"><is><t>a_x000D_b_x005F_x0041_</t></is></c>`: `{"id":"a\rb_x0041_"}`,
	`<c t="str"><f>A</f><v>x</v></c><c t="str"><f>B</f><v/></c>`:  `{"id":"x"}`,
	`<c t="d" s="1"><v>2024-07-01T00:00:00Z</v></c>`:              `{"id":"2024-07-01"}`,
	`<c t="str"><v>_xD83D__xDE00__x</v></c>`:                      `{"id":"😀_x"}`,
	`<c t="str"><v>a<![CDATA[<b>]]>c</v></c>`:                     `{"id":"a<b>c"}`,
	`<c><f>1-1</f><v>0</v></c>`:                                   `{"id":"0"}`,
	`<c t="e"><v>#N/A</v></c>`:                                    `a.xlsx:2: column "id": the cell shows "#N/A"`,
	`<c><f>B1*2</f><v/></c>`:                                      `the formula "=B1*2" was saved without its result`,
	`<c s="1"><v>60</v></c>`:                                      "in place of a value",
	`<c s="1"><v>-1</v></c>`:                                      "in place of a value",
}

func TestCellsAsProgramsStoreThem(t *testing.T) {
	for cell, want := range rawCells {
		assert.Contains(t, sourcetest.Shown(t, one(t, "a.xlsx", rawBook(underHeader(cell)), "", "."))[0], want)
	}
}

func TestADamagedWorkbookIsNotAShorterOne(t *testing.T) {
	sheet := underHeader(`<c><v>12345</v></c>`)
	whole := rawBook(sheet)
	for _, data := range []string{
		whole[:len(whole)-30], strings.Replace(whole, "12345", "12346", 1), rawBook(strings.TrimSuffix(sheet, "</sheetData></worksheet>")), rawBook(""),
		rawBook(underHeader(`<c><v>1</c></v>`)), rawBook(withMerges(sheet, "A2:1")),
		rawBook(underHeader(`<c t="s"><v>9</v></c>`)), rawBook(underHeader(`<c r="B2"/><c r="A2"/>`)),
	} {
		sourcetest.Refused(t, one(t, "a.xlsx", data, "", "."), "a.xlsx: not a whole XLSX workbook")
	}
}

func TestChoosingASheet(t *testing.T) {
	// Each sheet has one column, and its own name as the one item.
	sheets := func(headers ...string) string {
		return sourcetest.Book(t, nil, func(f *excelize.File) error {
			for i, name := range []string{"Hidden", "Notes", "People", "Orders"} {
				_, err := f.NewSheet(name)
				require.NoError(t, err)
				require.NoError(t, f.SetSheetCol(name, "A1", &[]string{headers[i], name}))
			}
			return f.SetSheetVisible("Hidden", false)
		})
	}
	data := sheets("id", "Read me", "id", "total")
	assert.Equal(t, sourcetest.IDs("People"), sourcetest.Shown(t, one(t, "a.xlsx", data, "", ".")))
	sourcetest.Refused(t, one(t, "a.xlsx", data, "sheet: Order", "."), `did you mean "Orders"?`)
	sourcetest.Refused(t, one(t, "a.xlsx", data, "", "{id, total}"), `This is the sheet "People"`, "`sheet`")
	sourcetest.Refused(t, one(t, "a.xlsx", sheets("id", "a", "b", "c"), "", "."), `This is the sheet "Notes"`)
	sourcetest.Refused(t, one(t, "a.xlsx", sourcetest.Book(t, nil), "", "."), "is empty")

	twins := sheets("id", "Read me", "id", "ID")
	sourcetest.Refused(t, one(t, "a.xlsx", twins, "", "."), `"People" and "Orders" have the same columns`)
	assert.Equal(t, sourcetest.IDs("Orders"), sourcetest.Shown(t, one(t, "a.xlsx", twins, "sheet: orders", ".")))
}

func FuzzSheet(f *testing.F) {
	for cell := range rawCells {
		f.Add(underHeader(cell))
	}
	f.Add(withMerges(underHeader(`<c><f t="array" ref="A2:B3"/></c></row><row><c r="C3"><v>1</v></c>`), "A1:B1", "A2:B3"))
	s := &Decoder{Decoding: &Decoding{}}
	f.Fuzz(func(t *testing.T, sheet string) {
		data := strings.NewReader(rawBook(sheet))
		in := &input{ctx: t.Context(), name: "a.xlsx", data: io.NewSectionReader(data, 0, data.Size())}
		require.Equal(t, s.readWorkbook(in, nil), s.readWorkbook(in, func(row connector.Row) error {
			_, err := item.Encode(row.Value)
			return err
		}))
	})
}
