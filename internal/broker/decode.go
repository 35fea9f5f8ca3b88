package broker

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/format"
)

// Decode reads a stored value. Its error names the subject, and says so if a newer jetferry stored the value.
func Decode(subject string, data []byte, value any) error {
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
