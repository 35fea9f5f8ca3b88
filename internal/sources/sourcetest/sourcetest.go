// Package sourcetest helps tests to read sources.
package sourcetest

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// Open builds a source, and gives the reader of one query.
func Open(t testing.TB, in definition.Input, q connector.Query) sources.Reader {
	source, err := in.Open()
	require.NoError(t, err)
	if closer, ok := source.(io.Closer); ok {
		t.Cleanup(func() { assert.NoError(t, closer.Close()) })
	}
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error { return source.Read(ctx, q, emit) })
}

// Collect reads a source to its end.
func Collect(t testing.TB, s sources.Reader) (rows []connector.Row, err error) {
	err = s.Read(t.Context(), func(row connector.Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// Shown gives each row's JSON, or its position and error.
func Shown(t testing.TB, s sources.Reader) []string {
	rows, err := Collect(t, s)
	require.NoError(t, err)
	var texts []string
	for _, row := range rows {
		data, err := item.Encode(row.Value)
		require.NoError(t, err)
		if row.Err != nil {
			data = fmt.Appendf(nil, "%s: %v", row.At, row.Err)
		}
		texts = append(texts, string(data))
	}
	return texts
}

// Refused asserts that a source gives no row, and an error with these phrases.
func Refused(t testing.TB, s sources.Reader, phrases ...string) {
	t.Helper()
	rows, err := Collect(t, s)
	assert.Empty(t, rows, "rows came before the error")
	for _, phrase := range phrases {
		assert.ErrorContains(t, err, phrase)
	}
}

// Packed gzips text.
func Packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

// IDs gives what Shown does for rows that have only these ids.
func IDs(list ...string) (rows []string) {
	for _, id := range list {
		rows = append(rows, `{"id":"`+id+`"}`)
	}
	return rows
}

// Book makes an XLSX workbook of rows.
func Book(t testing.TB, rows [][]any, edits ...func(*excelize.File) error) string {
	f := excelize.NewFile()
	defer f.Close()
	for i, row := range rows {
		require.NoError(t, f.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	for _, edit := range edits {
		require.NoError(t, edit(f))
	}
	out, err := f.WriteToBuffer()
	require.NoError(t, err)
	return out.String()
}

// Bomb gzips head, then piece repeated to about this many MiB, then tail. It is quick at any size,
// because gzip streams may be joined, so that one MiB is compressed only once.
func Bomb(head, piece string, mebibytes int, tail string) string {
	return Packed(head) + strings.Repeat(Packed(strings.Repeat(piece, 1<<20/len(piece))), mebibytes) + Packed(tail)
}

// Zip makes a zip of names and contents, which alternate.
func Zip(t testing.TB, namesAndContents ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for pair := range slices.Chunk(namesAndContents, 2) {
		entry, err := w.Create(pair[0])
		require.NoError(t, err)
		_, err = io.WriteString(entry, pair[1])
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return out.String()
}
