// Package spool holds data on disk between writing it and reading it back.
package spool

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
)

// A File is a temporary file that only this process can reach.
type File struct{ *os.File }

// New creates a file in the temporary folder.
func New() (File, error) {
	f, err := create()
	if err != nil {
		return File{}, fmt.Errorf("create a temporary file: %w; set TMPDIR to a writable folder", err)
	}
	return File{f}, nil
}

// Reader reads from the start.
func (f File) Reader() *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(f, 0, math.MaxInt64), 64<<10)
}

// Close discards the data.
func (f File) Close() { _ = f.File.Close() }
