package definition

import "github.com/jetferry/jetferry/internal/mapping"

// FileSource reads items from files.
type FileSource struct {
	Path  string        `yaml:"path" required:"the file to read"`
	Items *mapping.Expr `yaml:"items"`
}
