package spool

import "io"

// A Stash holds copies of what can be read only once or from far away, all in one temporary file.
type Stash struct {
	file File
	size int64
}

// Add copies r to its end.
func (s *Stash) Add(r io.Reader) (_ *io.SectionReader, err error) {
	if s.file.File == nil {
		s.file, err = New()
		if err != nil {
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

// Close discards the copies.
func (s *Stash) Close() {
	if s.file.File != nil {
		s.file.Close()
	}
}
