package formats

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jetferry/jetferry/internal/spool"
)

const bufferSize = 256 << 10

// An input is an open file. Reading it fails once its context has ended.
type input struct {
	ctx  context.Context
	name string
	data *io.SectionReader
	// unpacked holds the copy that section makes of gzip data.
	unpacked spool.Stash
}

func (in *input) ReadAt(p []byte, offset int64) (int, error) {
	if err := in.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := in.data.ReadAt(p, offset)
	if errors.Is(err, io.EOF) && offset+int64(n) < in.data.Size() {
		// Return no bytes, so that a part of the last row is not taken for all of it.
		return 0, errors.New("the file shrank while it was being read; run again once it is complete")
	}
	return n, err
}

// bytes reads the file, unpacked if it is gzip.
func (in *input) bytes() (_ io.Reader, packed bool, _ error) {
	raw := bufio.NewReaderSize(io.NewSectionReader(in, 0, in.data.Size()), int(min(in.data.Size(), bufferSize)))
	magic, err := raw.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, fmt.Errorf("%s: %w", in.name, err)
	}
	if !startsAsGzip(magic) {
		return raw, false, nil
	}
	unpacked, err := gzip.NewReader(raw)
	if err != nil {
		return nil, true, fmt.Errorf("%s: %w", in.name, gzipError(err))
	}
	return gzipReader{unpacked}, true, nil
}

// section gives the file for reading in any order, unpacked if it is gzip.
func (in *input) section() (*io.SectionReader, error) {
	r, packed, err := in.bytes()
	if err != nil || !packed {
		return io.NewSectionReader(in, 0, in.data.Size()), err
	}
	data, err := in.unpacked.Add(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.name, err)
	}
	return data, nil
}

// A gzipReader adds a remedy to the errors of gzip.
type gzipReader struct{ io.Reader }

func (g gzipReader) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	return n, gzipError(err)
}

func gzipError(err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the gzip data is cut off; copy or export the file again")
	}
	return fmt.Errorf("the gzip data cannot be read (%w); copy or export the file again", err)
}

// IsPacked reports whether a file begins as gzip or zip does.
func IsPacked(start []byte) bool {
	return startsAsGzip(start) || startsAsZip(start)
}

// startsAsZip looks for the first entry, or for the end of an empty zip.
func startsAsZip(start []byte) bool {
	return bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("PK\x05\x06"))
}

func startsAsGzip(start []byte) bool { return bytes.HasPrefix(start, []byte("\x1f\x8b")) }
