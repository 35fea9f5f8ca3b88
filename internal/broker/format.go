package broker

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

// A Builder writes its own JSON, for speed.
type Builder interface{ Build(*item.Builder) }

// A Parser reads the usual forms of its own JSON, for speed. Where it reports false, it has changed nothing.
type Parser interface{ Parse(text string) bool }

var buffers = sync.Pool{New: func() any { return new(item.Builder) }}

func encode(value any) ([]byte, error) {
	builder, ok := value.(Builder)
	if !ok {
		return json.Marshal(value)
	}
	b := buffers.Get().(*item.Builder)
	defer buffers.Put(b)
	b.Out, b.Err = b.Out[:0], nil
	builder.Build(b)
	return bytes.Clone(b.Out), b.Err
}

// Decode reads a stored value.
func Decode(subject string, data []byte, value any) error {
	if parser, ok := value.(Parser); ok && bytes.HasPrefix(data, []byte(format.Opening+",")) && parser.Parse(string(data)) {
		return nil
	}
	err := json.Unmarshal(data, value)
	if err == nil {
		return nil
	}
	var head struct {
		V int `json:"v"`
	}
	if json.Unmarshal(data, &head) == nil && format.Version(head.V) > format.Current {
		err = format.NewerError(head.V)
	}
	return fmt.Errorf("read %s: %w", subject, err)
}
