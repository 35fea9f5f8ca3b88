package content

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
)

// A Sum describes bytes. Its zero value means "no file".
type Sum struct {
	SHA256 string
	Size   int64
}

// CopyAndSum copies all of from in constant memory, and returns its sum. It stops when ctx ends.
func CopyAndSum(ctx context.Context, to io.Writer, from io.Reader) (Sum, error) {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, hash), readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return from.Read(p)
	}))
	return Sum{hex.EncodeToString(hash.Sum(nil)), size}, err
}

// Receipt returns what tracking keeps of a fetch: the start of the bytes' SHA-256, and their stamp at the source.
// Either may be empty.
func (s Sum) Receipt(stamp string) string {
	return strings.TrimSuffix(fmt.Sprintf("%.32s %s", s.SHA256, stamp), " ")
}

// Matches reports whether a receipt is known to be of these bytes.
func (s Sum) Matches(receipt string) bool {
	digest, _, _ := strings.Cut(receipt, " ")
	return digest != "" && digest == s.Receipt("")
}

// WithoutStamp returns a receipt that only the bytes themselves can match.
func WithoutStamp(receipt string) string {
	digest, _, _ := strings.Cut(receipt, " ")
	return digest
}
