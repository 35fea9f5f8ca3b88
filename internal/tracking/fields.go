package tracking

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

// Absent is the hash of a field that a record lacks.
const Absent uint64 = 0

// FieldHash is the hash by which Fields knows a field's value.
func FieldHash(record item.Object, name string) uint64 {
	v, ok := record[name]
	if !ok {
		return Absent
	}
	return ValueHash(v)
}

// ValueHash is the FieldHash of a field that has this value.
func ValueHash(v any) uint64 {
	h, _ := item.HashOf(v) // What cannot be hashed can be neither sent nor saved.
	return ShortHash(h)
}

// ShortHash is the FieldHash of a value that has this hash.
func ShortHash(h item.Hash) uint64 { return binary.BigEndian.Uint64(h[:]) | 1 }

// Fields lists, by name, each field that was ever written. Its JSON is an object whose
// values are hashes separated by spaces.
type Fields []Field

// A Field has the hashes of the values that count as unedited. There are More only around a write.
type Field struct {
	Name string
	Hash uint64
	More []uint64
}

func (f Field) accepts(hash uint64) bool { return f.Hash == hash || slices.Contains(f.More, hash) }

func (f Fields) find(name string) (int, bool) {
	return slices.BinarySearchFunc(f, name, func(field Field, name string) int { return strings.Compare(field.Name, name) })
}

// Has reports whether a field was written.
func (f Fields) Has(name string) bool {
	_, found := f.find(name)
	return found
}

// Without gives the fields but those named.
func (f Fields) Without(names ...string) Fields {
	named := func(field Field) bool { return slices.Contains(names, field.Name) }
	if !slices.ContainsFunc(f, named) {
		return f
	}
	return slices.DeleteFunc(slices.Clone(f), named)
}

// Accept lets more values of a field count as unedited.
func (r *Record) Accept(name string, hashes ...uint64) {
	i, found := r.Fields.find(name)
	if !found {
		r.Fields = slices.Insert(r.Fields, i, Field{Name: name, Hash: hashes[0]})
	}
	for _, hash := range hashes {
		if field := &r.Fields[i]; !field.accepts(hash) {
			field.More = append(slices.Clip(field.More), hash)
		}
	}
}

// AcceptAll lets a record's present values count as unedited.
func (r *Record) AcceptAll(stored item.Object) {
	for _, field := range r.Fields {
		r.Accept(field.Name, FieldHash(stored, field.Name))
	}
}

// MarshalJSON implements json.Marshaler.
func (f Fields) MarshalJSON() ([]byte, error) {
	texts := make(map[string]string, len(f))
	for _, field := range f {
		hashes := appendFieldHash(nil, field.Hash)
		for _, more := range field.More {
			hashes = appendFieldHash(append(hashes, ' '), more)
		}
		texts[field.Name] = string(hashes)
	}
	return json.Marshal(texts, json.Deterministic(true))
}

var errFields = errors.New("it is not an object of hashes")

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (f *Fields) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return cmp.Or(err, errFields)
	}
	r := Record{Fields: make(Fields, 0, 8)}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			*f = r.Fields
			return err
		}
		name := token.String()
		token, err = decoder.ReadToken()
		if err != nil || token.Kind() != '"' {
			return cmp.Or(err, errFields)
		}
		for text := range strings.SplitSeq(token.String(), " ") {
			hash, ok := parseFieldHash(text)
			if !ok {
				return errFields
			}
			r.Accept(name, hash)
		}
	}
}

// appendFieldHash writes a hash in base64, and Absent as "-".
func appendFieldHash(dst []byte, hash uint64) []byte {
	if hash == Absent {
		return append(dst, '-')
	}
	var bytes [8]byte
	binary.BigEndian.PutUint64(bytes[:], hash)
	return base64.RawStdEncoding.AppendEncode(dst, bytes[:])
}

func parseFieldHash(text string) (hash uint64, ok bool) {
	var bytes [8]byte
	if len(text) != base64.RawStdEncoding.EncodedLen(len(bytes)) {
		return Absent, text == "-"
	}
	n, _ := base64.RawStdEncoding.Decode(bytes[:], []byte(text))
	return binary.BigEndian.Uint64(bytes[:]), n == len(bytes)
}
