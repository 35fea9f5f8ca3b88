package cli

import (
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// migrationsJSON is the object that most commands print with --json.
type migrationsJSON[T any] struct {
	Migrations []T `json:"migrations"`
}

func printJSON[T any](value T) {
	// An encoder ends each value with a newline. A closed pipe ends the process by itself.
	_ = json.MarshalEncode(jsontext.NewEncoder(os.Stdout), value, json.Deterministic(true))
}
