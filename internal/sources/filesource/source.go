// Package filesource reads CSV, TSV, XLSX, JSON and JSON Lines files, from disk or from S3.
//
// It reads everything twice: once to find what is wrong with a file as a whole, and then for the rows.
package filesource

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/jetferry/jetferry/internal/bucket"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/sources"
)

type source struct {
	*definition.FileSource
	dir    string
	wanted wanted
	// location is set for a path in S3.
	location *bucket.Location
}

func (s *source) Read(ctx context.Context, emit func(sources.Row) error) error {
	var copies stash
	defer copies.close()
	files, err := s.find(ctx, &copies)
	if err != nil {
		return err
	}
	for i, f := range files {
		if f.format, err = s.formatOf(f.name); err != nil {
			return err
		}
		// A document is checked anyway before its own rows, and no rows come before the first.
		if i > 0 || f.format != definition.JSON {
			if err := s.read(ctx, f, nil); err != nil {
				return err
			}
		}
	}
	for _, f := range files {
		if err := s.read(ctx, f, emit); err != nil {
			return err
		}
	}
	return nil
}

// read only checks the file if emit is nil.
func (s *source) read(ctx context.Context, f *file, emit func(sources.Row) error) error {
	return f.use(ctx, func(in *input) error {
		if f.format == definition.XLSX {
			return s.readWorkbook(in, emit)
		}
		text, err := in.text(s.Encoding)
		if err != nil {
			return err
		}
		switch f.format {
		case definition.JSON:
			return s.readDocument(text, f.name, emit)
		case definition.JSONLines:
			return readLines(text, f.name, emit)
		default:
			return s.readDelimited(text, f, emit)
		}
	})
}

var extensions = map[string]definition.FileFormat{
	".csv": definition.CSV, ".txt": definition.CSV, ".tsv": definition.TSV, ".tab": definition.TSV,
	".xlsx": definition.XLSX, ".xlsm": definition.XLSX,
	".json": definition.JSON, ".jsonl": definition.JSONLines, ".ndjson": definition.JSONLines,
}

func (s *source) formatOf(name string) (definition.FileFormat, error) {
	format := s.Format
	if format == "" {
		format = extensions[path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))]
	}
	if format == "" {
		return "", fmt.Errorf("%s: the name tells no format; set `format` to csv, tsv, xlsx, json or jsonl, or save the file as one of these", name)
	}
	// A setting that changes what values mean must not be ignored in silence.
	document, table := format == definition.JSON, format != definition.JSON && format != definition.JSONLines
	switch {
	case s.Items != nil && !document:
		return "", fmt.Errorf("%s: `items` is for a JSON document, and this is %s; to reshape rows, use `each`", name, format)
	case !table && (s.Columns != nil || s.Nulls != nil || s.Decimal != ""):
		return "", fmt.Errorf("%s: `columns`, `nulls` and `decimal` are for tables, and this is %s; convert values in `map`", name, format)
	}
	return format, nil
}
