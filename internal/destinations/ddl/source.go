package ddl

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
)

// SourceConfig is the settings under `ddl` in a source.
type SourceConfig struct {
	Path connector.Path `yaml:"path" secret:"no" required:"the SQL file" doc:"The SQL file."`
	URL  string         `yaml:"url" secret:"url" required:"the database that the statements are for" doc:"The database that the statements are for, which decides how they are read."`
}

func (c *SourceConfig) Check() error { return dialects.CheckURL(c.URL) }

// Doc implements connector.Documented.
func (*SourceConfig) Doc() string {
	return "Reads a file of CREATE statements, each as an item with the fields <object> and <sql>."
}

// Describe implements connector.SourceDescriber.
func (*SourceConfig) Describe(connector.Role, string) (connector.SourceInfo, error) {
	return connector.SourceInfo{Snapshot: true, JSONValues: true}, nil
}

const maxFile = 8 << 20

type source struct {
	path    string
	dialect sqldb.Dialect
}

// NewSource builds the source.
func NewSource(config SourceConfig, env connector.SourceEnv) (connector.Source, error) {
	target, err := dialects.Parse(config.URL, env.Dir)
	return source{string(config.Path), target.Dialect}, err
}

// Read gives no row unless the whole file is sound.
func (s source) Read(_ context.Context, _ connector.Query, emit func(connector.Row) error) error {
	name := filepath.Base(s.path)
	if info, err := os.Stat(s.path); err == nil && info.Size() > maxFile {
		return fmt.Errorf("%s is longer than the limit of 8 MiB; it must hold the schema, and no rows", name)
	}
	data, err := os.ReadFile(s.path)
	if err != nil {
		return err
	}
	text, err := charset.ReadUTF8(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("%s:%w", name, err)
	}
	definitions, err := parse(withLineFeeds(string(text)), s.dialect)
	if err != nil {
		return fmt.Errorf("%s:%w", name, err)
	}
	for _, d := range definitions {
		row := connector.Row{Value: item.Object{keyField: objectText(d.object), sqlField: d.text}, At: connector.Position{Name: name, Line: d.line}}
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// withLineFeeds undoes the line ends that an editor or Git has given a file, which would change a string of several lines.
// It goes by the first line, so that a file with line feeds keeps the carriage returns in its strings.
func withLineFeeds(sql string) string {
	return strings.ReplaceAll(sql, cmp.Or(lineEnd.FindString(sql), "\n"), "\n")
}
