package filesource

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/bucket"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/template"
)

// New builds a file connector.
func New(in definition.Input) (sources.Connector, error) {
	s := &source{FileSource: in.File, dir: in.Dir}
	s.wanted = newWanted(in.Reads, in.Mentions, slices.Sorted(maps.Keys(s.Columns)))
	if bucket.IsURL(s.Path) {
		location, err := bucket.Parse(s.Path)
		if err != nil {
			return nil, &definition.Error{Message: fmt.Sprintf("%s.file.path: %v", in.Name, err)}
		}
		s.location = &location
	} else if strings.Contains(s.Path, "://") {
		return nil, &definition.Error{Message: in.Name + ".file.path must be a local path or s3://; for a URL, use the http source"}
	}
	return s, nil
}

func (s *source) Close() {}

func (s *source) Select(selection sources.Selection) (_ sources.Source, err error) {
	filled, settings := *s, *s.FileSource
	filled.FileSource = &settings
	if s.location != nil {
		location := *s.location
		filled.location = &location
		location.Key, err = template.Fill(location.Key, selection.Values, segment)
		return &filled, err
	}
	if filled.Path, err = template.Fill(s.Path, selection.Values, segment); err != nil || !selection.ByKey {
		return &filled, err
	}
	return sources.Func(func(ctx context.Context, emit func(sources.Row) error) error {
		// A key may have no file, but a folder that is gone is an outage.
		_, noFolder := os.Stat(definition.Resolve(s.dir, filepath.Dir(template.Parse(s.Path).Prefix+"_")))
		if _, err := os.Lstat(definition.Resolve(s.dir, filled.Path)); errors.Is(err, fs.ErrNotExist) && noFolder == nil && !strings.ContainsAny(filled.Path, wildcards) {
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
