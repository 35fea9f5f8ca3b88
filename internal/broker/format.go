package broker

import (
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
)

// A Version is the "v" field, which comes first in every value that jetferry stores.
// It is written as Format, and a newer one is refused.
type Version int

// Format is the version of all stored formats.
const Format Version = 1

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
