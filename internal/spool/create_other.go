//go:build !windows

package spool

import "os"

// create unlinks the file at once, so that not even kill -9 leaves users' data behind.
func create() (*os.File, error) {
	f, err := os.CreateTemp("", "jetferry-")
	if err == nil {
		_ = os.Remove(f.Name())
	}
	return f, err
}
