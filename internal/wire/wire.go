// Package wire writes and reads the parts of jetferry's binary formats. A number is a varint,
// and a text or a list starts with its length.
package wire

import (
	"encoding/binary"
	"math"
	"slices"
)

// Text is a string or bytes.
type Text interface{ ~string | ~[]byte }

// AppendNumber appends a number that is not negative.
func AppendNumber(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendText appends a text.
func AppendText[T Text](dst []byte, text T) []byte {
	return append(AppendNumber(dst, len(text)), text...)
}

// AppendTexts appends a list of texts.
func AppendTexts[T Text](dst []byte, texts []T) []byte {
	dst = AppendNumber(dst, len(texts))
	for _, text := range texts {
		dst = AppendText(dst, text)
	}
	return dst
}

// A Reader takes data apart from the front, and shares its memory. Once it has failed, it gives zeros.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads data.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// Rest is what has not been read.
func (r *Reader) Rest() []byte { return r.rest }

// Fail marks the data as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Whole reports whether all the data has been read, and nothing has failed.
func (r *Reader) Whole() bool { return !r.failed && len(r.rest) == 0 }

// maxFixed is the size of the longest part that has no length before it.
const maxFixed = 16

// Take reads n bytes. If they are not there, it gives enough zeros for a part of fixed size.
func (r *Reader) Take(n int) []byte {
	if n > len(r.rest) {
		r.Fail()
		return make([]byte, min(n, maxFixed))
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Number reads a number.
func (r *Reader) Number() int {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > math.MaxInt {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int(n)
}

// Length reads how many parts follow, each of which takes at least a byte.
func (r *Reader) Length() int {
	n := r.Number()
	if n > len(r.rest) {
		r.Fail()
		return 0
	}
	return n
}

// Text reads a text, which is nil if it is empty.
func (r *Reader) Text() []byte {
	if n := r.Length(); n > 0 {
		return r.Take(n)
	}
	return nil
}

// ReadTexts reads a list of texts, which is nil if it is empty.
func ReadTexts[T Text](r *Reader) (texts []T) {
	n := r.Length()
	texts = slices.Grow(texts, n)
	for range n {
		texts = append(texts, T(r.Text()))
	}
	return slices.Clip(texts)
}
