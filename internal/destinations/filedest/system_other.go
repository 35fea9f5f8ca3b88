//go:build !linux && !darwin

package filedest

import (
	"io/fs"
	"os"
)

// Without extended attributes no folder is known to be ours, so none is removed.
func markCreated(string)      {}
func createdByUs(string) bool { return false }

func copyOwner(*os.File, fs.FileInfo) {}
func checkWritable(string) error      { return nil }
