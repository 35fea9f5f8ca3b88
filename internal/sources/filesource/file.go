package filesource

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/spool"
)

const bufferSize = 256 << 10

// A file can be read any number of times, with the same bytes or an error.
type file struct {
	// name is what messages call it.
	name   string
	format definition.FileFormat
	// A file is either at path, where it was found as info, or in a stash.
	path    string
	info    fs.FileInfo
	stashed *io.SectionReader
}

// use opens the file for one reading.
func (f *file) use(ctx context.Context, read func(*input) error) error {
	if f.stashed != nil {
		return f.within(ctx, f.stashed, f.stashed.Size(), read)
	}
	handle, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer handle.Close()
	if err := f.unchanged(handle); err != nil {
		return err
	}
	if err := f.within(ctx, handle, f.info.Size(), read); err != nil {
		return err
	}
	return f.unchanged(handle)
}

func (f *file) within(ctx context.Context, data io.ReaderAt, size int64, read func(*input) error) error {
	if size == 0 {
		return fmt.Errorf("%s is empty (0 bytes), as a failed export would be; export it again, or remove it", f.name)
	}
	return read(&input{ctx, f.name, data, size})
}

func (f *file) unchanged(handle *os.File) error {
	now, err := handle.Stat()
	if err == nil && (!os.SameFile(now, f.info) || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime())) {
		return fmt.Errorf("%s changed while it was being read; run again once it is complete", f.name)
	}
	return err
}

// An input is an open file. Reading it fails once its context has ended.
type input struct {
	ctx  context.Context
	name string
	data io.ReaderAt
	size int64
}

func (in *input) ReadAt(p []byte, offset int64) (int, error) {
	if err := in.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := in.data.ReadAt(p, offset)
	if errors.Is(err, io.EOF) && offset+int64(n) < in.size {
		// What was read of the last row must not pass for all of it.
		return 0, errors.New("the file shrank while it was being read; run again once it is complete")
	}
	return n, err
}

// bytes reads the file, unpacked if it is gzip.
func (in *input) bytes() (_ io.Reader, packed bool, _ error) {
	raw := bufio.NewReaderSize(io.NewSectionReader(in, 0, in.size), int(min(in.size, bufferSize)))
	if magic, _ := raw.Peek(2); string(magic) != "\x1f\x8b" {
		return raw, false, nil
	}
	unpacked, err := gzip.NewReader(raw)
	if err != nil {
		return nil, true, fmt.Errorf("%s: %w", in.name, gzipError(err))
	}
	return gzipReader{unpacked}, true, nil
}

func (in *input) text(encoding definition.Encoding) (io.Reader, error) {
	r, _, err := in.bytes()
	return transform.NewReader(r, unicode.BOMOverride(encoding.NewDecoder())), err
}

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

// A stash holds copies of what can be read only once or from far away, all in one temporary file.
type stash struct {
	file spool.File
	size int64
}

func (s *stash) add(r io.Reader) (_ *io.SectionReader, err error) {
	if s.file.File == nil {
		if s.file, err = spool.New(); err != nil {
			return nil, err
		}
	}
	n, err := io.Copy(io.NewOffsetWriter(s.file, s.size), r)
	if err != nil {
		return nil, err
	}
	s.size += n
	return io.NewSectionReader(s.file, s.size-n, n), nil
}

func (s *stash) close() {
	if s.file.File != nil {
		s.file.Close()
	}
}
