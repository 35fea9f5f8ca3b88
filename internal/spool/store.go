package spool

import "bufio"

// A Store keeps values on disk for reading back in any order. It is not safe for concurrent use.
type Store struct {
	file   File
	writer *bufio.Writer
	size   int64
}

// A Ref is where a value is in a Store.
type Ref struct {
	offset int64
	size   int
}

// Put stores a value. The zero Store creates its file for the first one.
func (s *Store) Put(data []byte) (_ Ref, err error) {
	if s.writer == nil {
		s.file, err = New()
		if err != nil {
			return Ref{}, err
		}
		s.writer = bufio.NewWriterSize(s.file, 64<<10)
	}
	ref := Ref{s.size, len(data)}
	s.size += int64(len(data))
	_, err = s.writer.Write(data)
	return ref, err
}

// Get reads a value back.
func (s *Store) Get(ref Ref) ([]byte, error) {
	if err := s.writer.Flush(); err != nil {
		return nil, err
	}
	data := make([]byte, ref.size)
	_, err := s.file.ReadAt(data, ref.offset)
	return data, err
}

// Close discards all values.
func (s *Store) Close() {
	if s.writer != nil {
		s.file.Close()
	}
}
