package spool

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// create has Windows, which unlinks no open file, delete it however the process ends.
func create() (*os.File, error) {
	name := filepath.Join(os.TempDir(), "jetferry-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
