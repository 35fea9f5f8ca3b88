package broker

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/item"
)

// A Version is the "v" field, which comes first in every value that jetferry stores.
// It is written as Format, and a newer one is refused.
type Version int

// Format is the version of all stored formats.
const Format Version = 1

// Opening is how every stored value begins.
const Opening = `{"v":1`

// A Builder writes its own JSON, for speed.
type Builder interface{ Build(*item.Builder) }

// A Parser reads the usual forms of its own JSON, for speed. Where it reports false, it has changed nothing.
type Parser interface{ Parse(text string) bool }

var buffers = sync.Pool{New: func() any { return new(item.Builder) }}

func encode[T any](value *T) ([]byte, error) {
	builder, ok := any(value).(Builder)
	if !ok {
		return json.Marshal(value)
	}
	b := buffers.Get().(*item.Builder)
	defer buffers.Put(b)
	b.Out, b.Err = b.Out[:0], nil
	builder.Build(b)
	return bytes.Clone(b.Out), b.Err
}

// MarshalJSON implements json.Marshaler.
func (Version) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, int64(Format), 10), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Version) UnmarshalJSON(data []byte) error {
	n, err := strconv.Atoi(string(data))
	if *v = Version(n); *v > Format {
		return errNewer(*v)
	}
	return err
}

type errNewer Version

func (e errNewer) Error() string {
	return fmt.Sprintf("it is stored in format %d, and this jetferry reads up to %d; upgrade jetferry", Version(e), Format)
}

// Decode reads a stored value.
func Decode[T any](subject string, data []byte, value *T) error {
	if parser, ok := any(value).(Parser); ok && bytes.HasPrefix(data, []byte(Opening+",")) && parser.Parse(string(data)) {
		return nil
	}
	err := json.Unmarshal(data, value)
	if err == nil {
		return nil
	}
	var head struct {
		V int `json:"v"`
	}
	if json.Unmarshal(data, &head) == nil && Version(head.V) > Format {
		err = errNewer(head.V)
	}
	return fmt.Errorf("read %s: %w", subject, err)
}
