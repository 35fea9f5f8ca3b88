// Package filesource finds files on disk or in S3, for package formats to read.
package filesource

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/template"
)

type source struct {
	decoder   *formats.Decoder
	dir, path string
	// location is set for a path in S3.
	location *s3.Location
}

// New builds a file source.
func New(config Config, env connector.SourceEnv) (connector.Source, error) {
	s := &source{decoder: formats.New(&config.Decoding, env), dir: env.Dir, path: config.Path}
	if s3.IsURL(s.path) {
		location, err := s3.Parse(s.path)
		if err != nil {
			return nil, fmt.Errorf("file.path: %w", err)
		}
		s.location = &location
	} else if strings.Contains(s.path, "://") {
		return nil, errors.New("file.path must be a local path or s3://; for a URL, use the http source")
	}
	return s, nil
}

func (s *source) Read(ctx context.Context, q connector.Query, emit func(connector.Row) error) error {
	filled, err := s.fill(q.Values)
	if err != nil {
		return connector.BadQuery(err)
	}
	if q.ByKey && s.location == nil && s.lacks(filled.path) {
		return nil
	}
	var copies spool.Stash
	defer copies.Close()
	files, err := filled.find(ctx, &copies)
	if err != nil {
		return err
	}
	return s.decoder.Read(ctx, files, emit)
}

// fill gives a copy with values in place of the path's placeholders.
func (s *source) fill(values item.Object) (_ *source, err error) {
	filled := *s
	if s.location == nil {
		filled.path, err = template.Fill(s.path, values, segment)
		return &filled, err
	}
	location := *s.location
	filled.location = &location
	location.Key, err = template.Fill(location.Key, values, segment)
	return &filled, err
}

// lacks reports whether the folder is there without the file. A key may have no file, but a folder that is gone is an outage.
func (s *source) lacks(path string) bool {
	_, folderErr := os.Stat(connector.Resolve(s.dir, filepath.Dir(template.Parse(s.path).Prefix+"_")))
	_, fileErr := os.Lstat(connector.Resolve(s.dir, path))
	return folderErr == nil && errors.Is(fileErr, fs.ErrNotExist) && !strings.ContainsAny(path, wildcards)
}

var literal = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

// segment keeps a value from being a glob. These files have their names already, so what
// is not one segment is refused, not escaped.
func segment(value string) string {
	if strings.ContainsAny(value, "/\\\x00") {
		return ""
	}
	return literal.Replace(value)
}
