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
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/s3"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/template"
)

// New builds a file connector.
func New(in definition.Input) (sources.Connector, error) {
	s := &source{decoder: formats.New(&in.File.Decoding, in), dir: in.Dir, path: in.File.Path}
	if s3.IsURL(s.path) {
		location, err := s3.Parse(s.path)
		if err != nil {
			return nil, &definition.Error{Message: fmt.Sprintf("%s.file.path: %v", in.Name, err)}
		}
		s.location = &location
	} else if strings.Contains(s.path, "://") {
		return nil, &definition.Error{Message: in.Name + ".file.path must be a local path or s3://; for a URL, use the http source"}
	}
	return s, nil
}

func (s *source) Close() {}

func (s *source) Select(selection connector.Query) (_ sources.Reader, err error) {
	filled := *s
	if s.location != nil {
		location := *s.location
		filled.location = &location
		location.Key, err = template.Fill(location.Key, selection.Values, segment)
		return &filled, err
	}
	if filled.path, err = template.Fill(s.path, selection.Values, segment); err != nil || !selection.ByKey {
		return &filled, err
	}
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		// A key may have no file, but a folder that is gone is an outage.
		_, noFolder := os.Stat(definition.Resolve(s.dir, filepath.Dir(template.Parse(s.path).Prefix+"_")))
		if _, err := os.Lstat(definition.Resolve(s.dir, filled.path)); errors.Is(err, fs.ErrNotExist) && noFolder == nil && !strings.ContainsAny(filled.path, wildcards) {
			return nil
		}
		return filled.Read(ctx, emit)
	}), nil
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
