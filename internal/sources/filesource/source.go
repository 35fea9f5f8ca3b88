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
	"github.com/jetferry/jetferry/internal/s3"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/template"
)

type source struct {
	decoder   *formats.Decoder
	dir, path string
	// location is set for a path in S3. path is then only its key.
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
		s.location, s.path = &location, location.Key
	} else if strings.Contains(s.path, "://") {
		return nil, errors.New("file.path must be a local path or s3://; for a URL, use the http source")
	}
	return s, nil
}

func (s *source) Read(ctx context.Context, q connector.Query, emit func(connector.Row) error) error {
	path, err := template.Fill(s.path, q.Values, segment)
	if err != nil {
		return connector.BadQuery(err)
	}
	var copies spool.Stash
	defer copies.Close()
	var files []formats.File
	switch {
	case s.location != nil:
		files, err = download(ctx, *s.location, path, &copies)
	case q.ByKey && s.lacks(path):
		return nil
	default:
		files, err = find(ctx, s.dir, path, &copies)
	}
	if err != nil {
		return err
	}
	return s.decoder.Read(ctx, files, emit)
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
