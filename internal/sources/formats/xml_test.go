package formats

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/sourcetest"
)

// xmlRows builds a source of <a> rows with these contents.
func xmlRows(t testing.TB, settings, jq string, rows ...string) sources.Reader {
	return one(t, "a.xml", "<r>\n<a>"+strings.Join(rows, "</a>\n<a>")+"</a>\n</r>", "element: a, "+settings, jq)
}

// mapped gives the JSON of what jq makes of each row.
func mapped(t testing.TB, s sources.Reader, jq string) (records []string) {
	e, err := mapping.Scope{}.Compile(jq)
	require.NoError(t, err)
	rows, err := sourcetest.Collect(t, s)
	require.NoError(t, err, jq)
	for _, row := range rows {
		require.NoError(t, row.Err)
		v, err := e.One(row.Value)
		require.NoError(t, err, jq)
		data, err := item.Encode(v)
		require.NoError(t, err)
		records = append(records, string(data))
	}
	return records
}

func TestXMLTextArrivesExactly(t *testing.T) {
	for written, want := range map[string]string{
		"": "", "  a\n\tb ": "  a\n\tb ", " ": " ", "007": "007", "a\r\nb\rc&#13;&#xA;": "a\nb\nc\r\n",
		"<![CDATA[ a\r\nb\r&amp; <b> ]]>": " a\r\nb\r&amp; <b> ", "<![CDATA[a]]]]><![CDATA[>b]]>": "a]]>b",
		"a<!-- & --><?p x?>b<![CDATA[]]>": "ab", "&lt;&amp;amp;&quot;&apos;&gt;&nbsp;&eacute;": "<&amp;\"'>\u00a0é",
		"\x00\x0b<![CDATA[\x1b\x03]]>&#11;&#0;": "\x00\x0b\x1b\x03\x0b\x00", "😀&#x1F600;&#55357;&#56832;": "😀😀😀",
		"\uFFFD\uFFFE\uFFFF¿?": "\uFFFD\uFFFE\uFFFF¿?", strings.Repeat("é&amp;", 50_000): strings.Repeat("é&", 50_000),
	} {
		rows, err := sourcetest.Collect(t, xmlRows(t, "", "{t}", "<t>"+written+"</t>"))
		require.NoError(t, err)
		assert.Equal(t, item.Object{"t": want}, rows[0].Value)
	}
	const doc = `<!DOCTYPE r SYSTEM "r.dtd" [<!-- <!ENTITY co "no"> --><!ENTITY co "A &amp; B&#33;">]>` +
		`<r xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><w:a xmlns:w="urn:w" xmlns="urn:x" w:id='"1" &co;' b="'>` + "\x01" + `">` +
		`<n i:nil="true"/><m xsi:nil="1"></m><e/><p c="EUR"> 5 </p></w:a></r>`
	assert.Equal(t, []string{`{"@b":"'>\u0001","@w:id":"\"1\" A & B!","e":"","m":null,"n":null,"p":{"#text":" 5 ","@c":"EUR"}}`},
		sourcetest.Shown(t, one(t, "a.xml", doc, "element: 'w:a'", ".")))
}

func TestXMLEncodings(t *testing.T) {
	const body = "<r><a><id>é</id></a></r>"
	declared := func(name string) string { return `<?xml version="1.0" encoding="` + name + `"?>` }
	latin := strings.Replace(body, "é", "\xe9", 1)
	for _, c := range []struct{ data, settings string }{
		{body, ""}, {"\uFEFF" + declared("UTF-8") + body, ""}, {"\n\n" + declared("utf-8") + body, ""}, {`<?xml version="1.1"?>` + body, ""},
		{declared("ISO-8859-1") + latin, ""}, {utf16LE("\uFEFF" + declared("UTF-16") + body), ""}, {declared("utf-16") + body, ""},
		{declared("utf-8") + latin, "encoding: latin1"}, {declared("latin1") + body, "encoding: utf-8"}, {sourcetest.Packed(declared("cp1252") + latin), ""},
	} {
		assert.Equal(t, sourcetest.IDs("é"), sourcetest.Shown(t, one(t, "a.xml", c.data, "element: a, "+c.settings, ".")), c.data)
	}
	for _, data := range []string{latin, utf16LE(body), declared("klingon") + body, declared("us-ascii") + body} {
		sourcetest.Refused(t, one(t, "a.xml", data, "element: a", "."), "`encoding`")
	}
}

// Each row must give its record alone, as in today's export, and beside the others, as in tomorrow's.
func TestAShapeDoesNotDependOnTheFile(t *testing.T) {
	tags := []string{"", "<t>x</t>", `<t k="1">x</t>`, `<t>x</t><u/><t k="2">y</t>`}
	for _, c := range []struct {
		jq, settings string
		rows, want   []string
	}{
		{`[.t[]]`, "", tags, []string{`[]`, `["x"]`, `["x"]`, `["x","y"]`}},
		{`.t`, "lists: [t]", tags, []string{`[]`, `["x"]`, `["x"]`, `["x","y"]`}},
		{`.t | length`, "lists: [t]", tags, []string{`0`, `1`, `1`, `2`}},
		{`.t | join("+")`, "", tags, []string{`""`, `"x"`, `"x"`, `"x+y"`}},
		{`.t | map([.["#text"], .["@k"]])`, "", tags, []string{`[]`, `[["x",null]]`, `[["x","1"]]`, `[["x",null],["y","2"]]`}},
		{`.t`, "", tags[:3], []string{`null`, `"x"`, `"x"`}},
		{`.t["#text"]`, "", tags[:3], []string{`null`, `"x"`, `"x"`}},
		{`.`, "lists: [t], objects: [t]", tags[1:3], []string{`{"t":[{"#text":"x"}]}`, `{"t":[{"#text":"x","@k":"1"}]}`}},
		{`del(.t, .u)`, "", tags, []string{`{}`, `{}`, `{}`, `{}`}},
		{`[.s.t[]]`, "", []string{"<s/>", "<s> </s>", "<s> <t>x</t> </s>"}, []string{`[]`, `[]`, `["x"]`}},
		{
			`.d | [.["#text"], .["#xml"]]`, "", []string{"<d>a &amp; b</d>", "<d><b>a</b> <b>b</b></d>", "<d>a<br/> <i k='1'>b</i>c</d>"},
			[]string{`["a & b","a &amp; b"]`, `["a b","<b>a</b> <b>b</b>"]`, `["a bc","a<br/> <i k='1'>b</i>c"]`},
		},
	} {
		assert.Equal(t, c.want, mapped(t, xmlRows(t, c.settings, c.jq, c.rows...), c.jq), c.jq)
		for i, row := range c.rows {
			assert.Equal(t, c.want[i:i+1], mapped(t, xmlRows(t, c.settings, c.jq, row), c.jq), c.jq)
		}
	}
}

func TestAnElementThatDoesNotFitItsUseIsAnError(t *testing.T) {
	for _, c := range []struct{ jq, second, want string }{
		{`{t}`, "<t>x</t><t>y</t>", "<t> repeats in line 3, but is read as one value. To make them arrays in every row, set `lists: [t]`"},
		{`{k: .t["@k"]}`, "<t/><t/>", "`lists: [t]`"},
		{`.`, "<t/><t/><s><u/><u/></s>", "`lists: [t, u]`"},
		{`.`, `<t k="1">x</t>`, "`objects: [t]`"},
		{`{n: (.t | length)}`, "", "could count elements or characters"},
		{`{t}`, "<t><b>x</b></t>", `.["t"]["#xml"]`},
		{`{d}`, "<d>a <b>x</b></d>", `.["d"]["#xml"]`},
		{`{link}`, `<link href="x"/>`, "never any text"},
	} {
		sourcetest.Refused(t, xmlRows(t, "", c.jq, "<t>x</t>", c.second), "a.xml: ", c.want)
	}
}

func TestElementChoosesTheRows(t *testing.T) {
	const doc = "<r><title>x</title><list>\n<a><id>1</id><a><id>2</id></a></a>\n<a><id>3</id></a></list><none> </none></r>"
	at := func(element string) sources.Reader { return one(t, "a.xml", doc, "element: '"+element+"'", "{id}") }
	assert.Equal(t, []string{`"1"`, `"2"`, `"3"`}, mapped(t, at("a"), ".id"))
	assert.Equal(t, []string{`"1"`, `"3"`}, mapped(t, at("list/a"), ".id"))
	assert.Empty(t, sourcetest.Shown(t, at("none/a")))
	assert.Empty(t, sourcetest.Shown(t, one(t, "a.xml", "<r>\n</r>", "element: a", ".")))
	assert.Equal(t, sourcetest.IDs("1"), sourcetest.Shown(t, one(t, "a.xml", "<a><id>1</id></a>", "element: a", ".")))
	rows, err := sourcetest.Collect(t, at("a"))
	require.NoError(t, err)
	assert.Equal(t, "a.xml:3", rows[2].At.String())

	for _, element := range []string{"", "A", "list/b", "lost/a"} {
		sourcetest.Refused(t, at(element), "set `element`", "the likely ones are: a (3), list (1)")
	}
	sourcetest.Refused(t, one(t, "a.xml", "<error>Denied</error>", "element: a", "."), "has no <a>")
	sourcetest.Refused(t, one(t, "a.json", "[]", "element: a", "."), "are for XML")
	sourcetest.Refused(t, one(t, "a.xml", doc, "items: .a", "."), "set `element`")
}

func TestBadXMLGivesNoRow(t *testing.T) {
	const whole = `<?xml version="1.0"?><r><a><id>é &amp;</id></a><!-- c --><a k="v"><id><![CDATA[2]]></id></a></r>`
	for size := len(`<?xml version="1.0"?><`); size < len(whole); size++ {
		sourcetest.Refused(t, one(t, "a.xml", whole[:size], "element: a", "."), "cut off")
	}
	const row = "<r><a><id>1</id></a>\n"
	for data, want := range map[string]string{
		"<!-- -->": "no XML element", `{"a":1}`: "not XML", row + "<b></r>": "line 2: not XML: <b> is closed by </r>", row + "</r></r>": "closes nothing",
		row + "</r><r/>": "follows the end", row + "</r>Warning: x": "stands outside", row + "a & b</r>": "write it as &amp;",
		row + "&#xD83D;</r>": "is no character", row + "&#x110000;</r>": "is no character", row + "&more;</r>": "never fetched",
		`<!DOCTYPE r [<!ENTITY copy SYSTEM "more.xml">]>` + row + "&copy;</r>":         "never fetched",
		`<!DOCTYPE r [<!ENTITY b "<a><id>2</id></a>">]>` + row + "&b;</r>":             "as plain text",
		`<!DOCTYPE r [<!ENTITY b "ha"><!ENTITY c "&b;&b;">]>` + row + "<a>&c;</a></r>": "or nested",
		row + strings.Repeat("<b>", 1000):                                              "1,000 levels",
	} {
		sourcetest.Refused(t, one(t, "a.xml", data, "element: a", "."), "a.xml: ", want)
	}
	sourcetest.Refused(t, one(t, "a.xml.gz", strings.TrimSuffix(sourcetest.Packed(whole), "\x00"), "element: a", "."), "gzip data is cut off")
}

func TestHugeXMLIsRefusedInBoundedMemory(t *testing.T) {
	for name, c := range map[string]struct{ head, piece, want string }{
		"text":       {"<r><a>", "x", "limit of 64 MiB"},
		"attributes": {"<r><a ", `b="" `, "1,000,000 attributes"},
		"entities":   {`<!DOCTYPE r [<!ENTITY e "` + strings.Repeat("x", 1<<19) + `">]><r><a>`, strings.Repeat("&e;", 1000) + "<b/>", "limit of 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			sourcetest.Capped(t, memoryCap, func(t *testing.T) {
				sourcetest.Refused(t, one(t, "a.xml.gz", sourcetest.Bomb(c.head, c.piece, 1500, ""), "element: a", "."), c.want)
			})
		})
	}
	t.Run("elements", func(t *testing.T) {
		sourcetest.Capped(t, memoryCap, func(t *testing.T) {
			data := sourcetest.Bomb("<r><a>", `<b c="" d="" e=""/>`, 5, "</a><a><id>1</id></a></r>")
			assert.Equal(t, []string{"a.xml.gz:1: the row is past the limit of 1,000,000 elements and attributes", `{"id":"1"}`},
				sourcetest.Shown(t, one(t, "a.xml.gz", data, "element: a", ".")))
		})
	})
}

// FuzzXML compares a row's text with what encoding/xml alone makes of it, where that takes the document.
func FuzzXML(f *testing.F) {
	for _, seed := range []string{"a &lt; b&#xe9;", "<![CDATA[x]]]]><![CDATA[>]]>", `<b k="&amp;" l='"'>x<!-- c --></b>y`, "</t><t>", "<a/>\r\n&#1;", "<!x>"} {
		f.Add(seed)
	}
	source := sourcesOf(f, "a.xml", "element: a", `.t["#text"]`)
	f.Fuzz(func(t *testing.T, inner string) {
		doc := "<a><t>" + inner + "</t></a>"
		rows, err := sourcetest.Collect(t, source(doc))
		if err != nil {
			require.Empty(t, rows)
			return
		}
		_, err = item.Encode(rows[0].Value)
		require.NoError(t, err)
		var want struct {
			T string `xml:"t"`
		}
		if xml.Unmarshal([]byte(doc), &want) != nil || strings.Count(inner, "<") != strings.Count(inner, "<![CDATA[") ||
			strings.Contains(inner, "\r") || strings.ContainsRune(want.T, utf8.RuneError) {
			return
		}
		got, _ := sources.FieldAt(rows[0].Value, []string{"t", "#text"})
		require.Equal(t, want.T, got)
	})
}

func BenchmarkXML(b *testing.B) {
	var doc strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&doc, "<a id=\"%d\">\n  <name>Ada Lovelace</name>\n  <email>ada@example.com</email>\n  <tag>a</tag>\n  <note><![CDATA[a, b and c]]></note>\n</a>\n", i)
	}
	s := one(b, "a.xml", "<r>"+doc.String()+"</r>", "element: a", ".")
	b.SetBytes(int64(doc.Len()))
	for b.Loop() {
		require.NoError(b, s.Read(b.Context(), func(row connector.Row) error { return row.Err }))
	}
}

func TestAnElementThatIsReadAsTextAndForAnAttributeIsAnError(t *testing.T) {
	const jq, row = `{price, currency: .price["@currency"]}`, `<price currency="EUR">4.50</price>`
	sourcetest.Refused(t, xmlRows(t, "", jq, row), `.["price"]["#text"]`)
	assert.Equal(t, []string{`{"currency":"EUR","price":{"#text":"4.50","@currency":"EUR"}}`}, mapped(t, xmlRows(t, "objects: [price]", jq, row), jq))
}
