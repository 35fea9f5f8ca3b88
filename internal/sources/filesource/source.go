// Package filesource reads CSV, JSON and JSON Lines files.
package filesource

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

type source struct {
	*definition.FileSource
	dir string
}

// New builds the file source of a migration.
func New(m *definition.Migration) (sources.Source, error) { return &source{m.Source.File, m.Dir}, nil }

func (s *source) Read(_ context.Context, emit func(sources.Row) error) error {
	f, err := os.Open(definition.Resolve(s.dir, s.Path))
	if err != nil {
		return err
	}
	defer f.Close()
	switch filepath.Ext(s.Path) {
	case ".json":
		return sources.ReadDocument(f, s.Path, s.Items, emit)
	case ".jsonl":
		return sources.ReadLines(f, func(line sources.Line) error { return emit(line.Row(s.Path)) })
	}
	r := csv.NewReader(f)
	header, err := r.Read()
	for err == nil {
		var cells []string
		if cells, err = r.Read(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			row := item.Object{}
			for i, name := range header {
				row[name] = cells[i]
			}
			line, _ := r.FieldPos(0)
			err = emit(sources.Row{Value: row, At: sources.Position{Name: s.Path, Line: line}})
		}
	}
	return err
}
