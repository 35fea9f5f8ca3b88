// Package format gives the version that every stored value carries.
package format

import (
	"fmt"
	"strconv"
)

// A Version is the "v" field, which comes first in every value that jetferry stores.
// It is written as Current, and a newer one is refused.
type Version int

// Current is the version of all stored formats.
const Current Version = 2

// Prefix is how every stored value begins.
var Prefix = `{"v":` + strconv.Itoa(int(Current))

// MarshalJSON implements json.Marshaler.
func (Version) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, int64(Current), 10), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Version) UnmarshalJSON(data []byte) error {
	n, err := strconv.Atoi(string(data))
	*v = Version(n)
	if *v > Current {
		return NewerError(*v)
	}
	return err
}

// A NewerError refuses what a later release stored.
type NewerError Version

func (e NewerError) Error() string {
	return fmt.Sprintf("it is stored in format %d, and this jetferry reads up to %d; upgrade jetferry", Version(e), Current)
}
