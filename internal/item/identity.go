package item

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Identity names an item. It is the JSON of a string, or of an array of strings for
// a composite, so two identities are the same exactly when they are equal.
type Identity string

const maxIdentity = 64 << 10

// NewIdentity turns the result of an identity expression into an Identity.
func NewIdentity(v any) (Identity, error) {
	if text, ok := Text(v); ok && IsToken(text) {
		return Identity(`"` + text + `"`), nil
	}
	if id, ok := compositeOfTokens(v); ok {
		return id, nil
	}
	texts, err := identityTexts(v)
	if err != nil {
		return "", err
	}
	out, err := appendValue(make([]byte, 0, 64), texts, 0)
	if len(out) > maxIdentity {
		return "", errors.New("the identity is longer than the limit of 64 KiB")
	}
	return Identity(out), err
}

// compositeOfTokens is a quicker way for the usual composite, whose parts need no escaping.
func compositeOfTokens(v any) (Identity, bool) {
	parts, _ := v.([]any)
	out := append(make([]byte, 0, 128), '[')
	for _, part := range parts {
		text, ok := Text(part)
		if !ok || !IsToken(text) {
			return "", false
		}
		out = append(append(append(out, '"'), text...), '"', ',')
	}
	out[len(out)-1] = ']'
	return Identity(out), len(parts) > 0 && len(out) <= maxIdentity
}

// identityTexts gives the string of an identity, or the list of a composite's strings.
func identityTexts(v any) (any, error) {
	parts, _ := v.([]any)
	if len(parts) == 0 {
		text, err := identityPart(v)
		if err != nil {
			return nil, fmt.Errorf("the identity %w", err)
		}
		return text, nil
	}
	texts := make([]any, len(parts))
	for i, part := range parts {
		text, err := identityPart(part)
		if err != nil {
			return nil, fmt.Errorf("part %d of the identity %w", i+1, err)
		}
		texts[i] = text
	}
	return texts, nil
}

func identityPart(v any) (string, error) {
	text, ok := Text(v)
	if !ok || text == "" {
		return "", fmt.Errorf("is %s; it must be a number or a non-empty string", Preview(v))
	}
	return text, nil
}

// ParseIdentity reads an identity as typed: a JSON array is a composite, a JSON
// string is that string, and anything else is itself.
func ParseIdentity(typed string) (Identity, error) {
	if strings.HasPrefix(typed, "[") || strings.HasPrefix(typed, `"`) {
		if v, err := Decode([]byte(typed)); err == nil {
			return NewIdentity(v)
		}
	}
	return NewIdentity(typed)
}

// Token is the identity's name in subjects and KV keys.
func (id Identity) Token() string {
	if text := strings.Trim(string(id), `"`); len(text) == len(id)-2 && IsToken(text) {
		return text
	}
	sum := sha256.Sum256([]byte(id))
	return "=" + hex.EncodeToString(sum[:16])
}

// inToken is a table, since branches on a random text such as a hash are mispredicted.
var inToken = func() (table [256]bool) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_" {
		table[c] = true
	}
	return table
}()

// IsToken reports whether text is 1 to 64 ASCII letters, digits, - and _.
func IsToken(text string) bool {
	for i := range len(text) {
		if !inToken[text[i]] {
			return false
		}
	}
	return text != "" && len(text) <= 64
}

// String shows the identity in a message.
func (id Identity) String() string {
	if token := id.Token(); token[0] != '=' {
		return token
	}
	return clip(string(id), 100)
}

// MarshalJSON implements json.Marshaler.
func (id Identity) MarshalJSON() ([]byte, error) {
	if id == "" {
		return []byte("null"), nil
	}
	return []byte(id), nil
}

// UnmarshalJSON implements json.Unmarshaler. It takes numbers too, as commands give them.
func (id *Identity) UnmarshalJSON(data []byte) error {
	// Most identities are a plain token in quotes, which needs no decoding.
	if n := len(data); n > 2 && data[0] == '"' && data[n-1] == '"' && IsToken(string(data[1:n-1])) {
		*id = Identity(data)
		return nil
	}
	v, err := Decode(data)
	if err == nil {
		*id, err = NewIdentity(v)
	}
	return err
}
