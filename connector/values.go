package connector

import "github.com/jetferry/jetferry/internal/item"

// An Object is a JSON object, as a map[string]any. Its values are nil, bool, string, []any,
// Object, or a number: a [encoding/json.Number] with its digits as they came, or an int,
// a float64 or a *big.Int that jq computed.
type Object = item.Object

// An Identity names an item for good. It is the JSON text of the migration's `identity`.
type Identity = item.Identity

// Encode writes a JSON value, with sorted names and with numbers as they came.
func Encode(v any) ([]byte, error) { return item.Encode(v) }

// Decode reads one JSON value. Numbers keep all their digits.
func Decode(data []byte) (any, error) { return item.DecodeInput(data) }

// Text gives the text of a string or the digits of a number, and false for any other value.
func Text(v any) (string, bool) { return item.Text(v) }

// Preview shows a JSON value in a message, cut short and without the definition's secrets.
func Preview(v any) string { return item.Preview(v) }
