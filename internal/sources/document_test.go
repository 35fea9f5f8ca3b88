package sources

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

func readAll(t testing.TB, r io.Reader, items string) (rows []connector.Row, err error) {
	var expr *mapping.Expr
	if items != "" {
		expr, err = mapping.Scope{}.Compile(items)
		require.NoError(t, err)
	}
	err = ReadDocument(r, "doc", expr, func(row connector.Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func TestItemsArriveExactly(t *testing.T) {
	const list = `[9007199254740993, {"p":12345678901234567.89}, null, []]`
	for items, doc := range map[string]string{
		"": list, ".a.b": `{"b":[1],"a":{"x":{"b":2},"b":` + list + `,"y":3}} `, "[.[].v]": `[{"v":9007199254740993},{"v":{"p":12345678901234567.89}},{},{"v":[]}]`,
	} {
		rows, err := readAll(t, iotest.OneByteReader(strings.NewReader(doc)), items)
		require.NoError(t, err)
		require.Len(t, rows, 4)
		for i, want := range []string{"9007199254740993", `{"p":12345678901234567.89}`, "null", "[]"} {
			assert.Equal(t, want, item.Preview(rows[i].Value))
			assert.Equal(t, connector.Position{Name: "doc", Index: i + 1}, rows[i].At)
			assert.True(t, rows[i].Raw == nil || string(rows[i].Raw) == want)
		}
	}
}

func TestABadDocumentGivesNoRow(t *testing.T) {
	for _, c := range []struct{ doc, items, want string }{
		{"", "", "empty"}, {" \n", ".a | .", "cut off"}, {"<html>", "", "not JSON"}, {"[1,2", "", "cut off"}, {"[1,]", "", "not JSON"},
		{`{"a":[1],"b":`, ".a", "cut off"}, {`{"a":[1]`, ".a | .", "cut off"}, {"[1] [2]", "", "more follows"}, {"[1] x", "", "not JSON"},
		{`{"error":"no"}`, ".a", `is missing; the fields there are ["error"]`}, {`{"a":null}`, ".a", "`.a` is null"}, {`[1]`, ".a", "`.` is an array"},
		{`{"a":[1],"a":[2]}`, ".a", "twice"}, {`{"a":1}`, ".a | .", "gives 1, not an array"}, {`{"a":[[1],[2]]}`, ".a[]", "several"},
		{`{"total":1,"people":[1]}`, "", "`items: .people`"}, {"{\"id\":1}\n{\"id\":2}\n", "", "JSON Lines"}, {`{"id":1}`, "", "`items: '[.]'`"},
	} {
		rows, err := readAll(t, strings.NewReader(c.doc), c.items)
		assert.Empty(t, rows, c.doc)
		assert.ErrorContains(t, err, "doc: ", c.doc)
		assert.ErrorContains(t, err, c.want, c.doc)
	}
}

func TestAFailedReadIsNotTheEnd(t *testing.T) {
	broken := errors.New("connection reset")
	for _, items := range []string{"", ". | ."} {
		for _, start := range []string{"", "[1,", "[1]"} {
			rows, err := readAll(t, io.MultiReader(strings.NewReader(start), iotest.ErrReader(broken)), items)
			assert.Empty(t, rows)
			assert.ErrorIs(t, err, broken)
		}
	}
}

func TestASpoiltElementFailsAlone(t *testing.T) {
	deep := strings.Repeat("[", item.MaxDepth+1) + strings.Repeat("]", item.MaxDepth+1)
	rows, err := readAll(t, strings.NewReader(`[{"a":1,"a":2}, "caf`+"\xe9"+`", `+deep+`, 1]`), "")
	require.NoError(t, err)
	require.Len(t, rows, 4)
	assert.ErrorContains(t, rows[0].Err, "twice")
	assert.ErrorIs(t, rows[1].Err, ErrNotUTF8)
	assert.ErrorIs(t, rows[2].Err, item.ErrTooDeep)
	assert.NoError(t, rows[3].Err)
	assert.Equal(t, "doc, row 4", rows[3].At.String())
}

// FuzzReadDocument compares streaming with decoding the document whole.
func FuzzReadDocument(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":"é"}],"c":2}`, `{"a":[1`, `{"\u0061":[]} x`, `{"a":[{"b":1,"b":2}]}`, `[]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, doc string) {
		rows, err := readAll(t, strings.NewReader(doc), ".a")
		if err != nil {
			require.Empty(t, rows)
		} else {
			require.True(t, json.Valid([]byte(doc)))
		}
		whole, wholeErr := item.Decode([]byte(doc))
		if wholeErr != nil {
			return
		}
		obj, _ := whole.(item.Object)
		want, isArray := obj["a"].([]any)
		require.Equal(t, isArray, err == nil, err)
		require.Len(t, rows, len(want))
		for i, row := range rows {
			require.NoError(t, row.Err)
			require.Equal(t, want[i], row.Value)
		}
	})
}
