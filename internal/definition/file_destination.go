package definition

import "github.com/jetferry/jetferry/internal/template"

// FileDestination keeps each record in a file.
type FileDestination struct {
	Path string `yaml:"path" required:"where a record goes, such as out/{id}.json"`
}

func (f *FileDestination) fields() []string { return template.Parse(f.Path).Fields() }
