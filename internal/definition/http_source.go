package definition

import "github.com/jetferry/jetferry/internal/mapping"

// HTTPSource reads items from JSON documents.
type HTTPSource struct {
	HTTP
	Items *mapping.Expr `yaml:"items"`
}
