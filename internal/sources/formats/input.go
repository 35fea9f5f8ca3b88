package formats

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/spool"
)

const bufferSize = 256 << 10

// An input is an open file. Reading it fails once its context has ended.
type input struct {
	ctx  context.Context
	name string
	data *io.SectionReader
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

// section gives the file for reading in any order. If it is gzip, it is unpacked into the stash.
func (in *input) section(stash *spool.Stash) (*io.SectionReader, error) {
	r, packed, err := in.bytes()
	if err != nil || !packed {
		return io.NewSectionReader(in, 0, in.data.Size()), err
	}
	data, err := stash.Add(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.name, err)
	}
	return data, nil
}

// text reads the file as UTF-8.
func (in *input) text(encoding charset.Encoding) (io.Reader, error) {
	r, _, err := in.bytes()
	return encoding.NewReader(r), err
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
