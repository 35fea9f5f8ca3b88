package filedest

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unicode"

	"github.com/jetferry/jetferry/internal/content"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// A localStore is a folder on disk.
type localStore struct {
	*content.Local
	private string
	// nested says that names may have folders.
	nested bool

	probe       sync.Once
	ignoresCase bool
	mkdir       sync.Mutex
}

func (s *localStore) fold(name string) string {
	s.probe.Do(func() { s.ignoresCase = ignoresCase(s.Dir) })
	if s.ignoresCase {
		name = cases.Fold().String(name)
	}
	// Even the case-sensitive file systems of macOS treat composed and decomposed é as the same.
	if s.ignoresCase || runtime.GOOS == "darwin" {
		name = norm.NFC.String(name)
	}
	return name
}

// ignoresCase reports whether a file system ignores letter case. So as not to write, it looks up
// an existing entry with its case swapped, in the nearest folder that has an entry with letters.
func ignoresCase(dir string) bool {
	var names []string
	if folder, err := os.Open(dir); err == nil {
		names, _ = folder.Readdirnames(100)
		_ = folder.Close()
	}
	for _, name := range names {
		other := strings.Map(func(r rune) rune {
			if r <= unicode.MaxASCII && unicode.IsLetter(r) {
				return r ^ 0x20
			}
			return r
		}, name)
		info, err := os.Lstat(filepath.Join(dir, name))
		if other == name || err != nil {
			continue
		}
		twin, err := os.Lstat(filepath.Join(dir, other))
		return err == nil && os.SameFile(info, twin)
	}
	parent := filepath.Dir(dir)
	return parent != dir && ignoresCase(parent)
}
