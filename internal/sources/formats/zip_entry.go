package formats

import (
	"archive/zip"
	"fmt"
	"io"

	"github.com/jetferry/jetferry/internal/spool"
)

// An unpacker reads one file of a zip. It streams as long as the reads are in order. At the first that is not,
// as for a workbook, it copies the file to disk.
type unpacker struct {
	entry *zip.File

	stream io.ReadCloser
	offset int64

	stash  spool.Stash
	copied *io.SectionReader
}

func (u *unpacker) ReadAt(p []byte, offset int64) (int, error) {
	if u.copied == nil && offset != u.offset {
		if err := u.copy(); err != nil {
			return 0, unpackError(err)
		}
	}
	if u.copied != nil {
		return u.copied.ReadAt(p, offset)
	}
	if err := u.readNext(p); err != nil {
		return 0, unpackError(err)
	}
	return len(p), nil
}

func (u *unpacker) readNext(p []byte) (err error) {
	if u.stream == nil {
		u.stream, err = u.entry.Open()
		if err != nil {
			return err
		}
	}
	if _, err := io.ReadFull(u.stream, p); err != nil {
		return err
	}
	u.offset += int64(len(p))
	if u.offset == int64(u.entry.UncompressedSize64) {
		// The checksum is compared at the end.
		_, err = io.Copy(io.Discard, u.stream)
	}
	return err
}

func (u *unpacker) copy() error {
	stream, err := u.entry.Open()
	if err != nil {
		return err
	}
	defer stream.Close()
	u.copied, err = u.stash.Add(stream)
	return err
}

func (u *unpacker) close() {
	if u.stream != nil {
		u.stream.Close()
	}
	u.stash.Close()
}

func unpackError(err error) error {
	// It does not wrap err, since an io.EOF would be taken for the end of the file.
	return fmt.Errorf("it cannot be unpacked (%s); if the zip is damaged, copy or download it again", err.Error())
}
