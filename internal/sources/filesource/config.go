package filesource

import (
	"errors"
	"os"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/template"
)

// Config names the files to read.
type Config struct {
	Path string `yaml:"path" required:"the file to read" doc:"A file, a pipe, a glob or an <s3://> address. Files may be gzipped, or inside a zip."`
	formats.Decoding
}

// Doc implements connector.Documented.
func (*Config) Doc() string { return "Reads CSV, TSV, XLSX, JSON, JSON Lines, XML or Parquet." }

func (c *Config) Check() error {
	if c.Path == "" {
		return connector.BadSetting("path", "is empty; name the file to read")
	}
	return c.Decoding.Check()
}

// Describe implements connector.SourceDescriber.
func (c *Config) Describe(role connector.Role, dir string) (connector.SourceInfo, error) {
	info := connector.SourceInfo{Address: []string{c.Path}, Placeholders: template.Parse(c.Path).Fields(), Snapshot: true, JSONValues: true}
	file, err := os.Stat(connector.Resolve(dir, c.Path))
	info.ReadOnce = err == nil && !file.Mode().IsRegular()
	if slices.Contains(info.Placeholders, connector.Since) || role == connector.JoinSource && slices.Contains(info.Placeholders, connector.Keys) {
		return info, errors.New("is a file, which cannot select rows by {since} or {keys}; read it whole")
	}
	return info, nil
}
