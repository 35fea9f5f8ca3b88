package filedest

import (
	"crypto/sha256"
	"fmt"
	"path"
	"runtime"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

const (
	// The state folder and hiddenFolder start with reserved, so no record's file or folder may.
	reserved     = ".jetferry"
	hiddenFolder = reserved + "-files"

	maxSegment = 255
	maxName    = 1024
	// shortened, escaped, marks a name that was cut. UTF-8 never has this byte, so no other name has that escape.
	shortened = 0xFF
)

// fileName returns the path of a record's file below the fixed folder.
func fileName(pattern template.Template, key item.Object) (string, *item.Failure) {
	if name, listed := key[wholeName].(string); listed {
		return name, nil
	}
	tail, err := pattern.Tail(key, escape)
	if err != nil {
		return "", item.Fail(item.Rejected, "path: %v", err)
	}
	segments := strings.Split(pattern.Prefix+tail, "/")
	for i, segment := range segments {
		if isReserved(segment) {
			segment = "%2E" + segment[1:]
		}
		segments[i] = shorten(segment)
	}
	name := strings.Join(segments, "/")
	if len(name) > maxName || !utf8.ValidString(name) {
		return "", item.Fail(item.Rejected, "path %s is not UTF-8, or is longer than the limit of 1,024 bytes; map a shorter one", item.Preview(name))
	}
	return name, nil
}

func isReserved(segment string) bool {
	return len(segment) >= len(reserved) && strings.EqualFold(segment[:len(reserved)], reserved)
}

// escape turns text into one path segment. It changes as little as it can while keeping different texts different.
func escape(text string) string {
	if text == "." || text == ".." {
		return strings.Repeat("%2E", len(text))
	}
	var out strings.Builder
	for i := range len(text) {
		if c := text[i]; forbidden(c) || c == '%' && readsAsEscape(text[i+1:]) {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

func forbidden(c byte) bool {
	return c < ' ' || c == 0x7F || c == '/' || c == '\\' || runtime.GOOS == "windows" && strings.IndexByte(`<>:"|?*`, c) >= 0
}

// readsAsEscape reports whether a % before this text would look like an escape that this file produces.
func readsAsEscape(text string) bool {
	if len(text) < 2 {
		return false
	}
	c, err := strconv.ParseUint(text[:2], 16, 8)
	return err == nil && (forbidden(byte(c)) || c == '%' || c == '.' || c == shortened)
}

// shorten fits a segment into a file system, keeping its start and its extension.
func shorten(segment string) string {
	if len(segment) <= maxSegment {
		return segment
	}
	extension := path.Ext(segment)
	if len(extension) > 16 {
		extension = ""
	}
	return fmt.Sprintf("%s%%%X%s%s", strings.ToValidUTF8(segment[:128], ""), shortened, digest(segment), extension)
}

// digest hashes a name to 32 characters.
func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x", sum[:16])
}
