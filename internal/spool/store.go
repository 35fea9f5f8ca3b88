package spool

import "bufio"

// A Store keeps values on disk for reading back in any order. It is not safe for concurrent use.
type Store struct {
	file   File
	writer *bufio.Writer
	size   int64
}

// A Ref is where a value is on a shelf.
type Ref struct {
	offset int64
	size   int
}

// Put stores a value. The zero Shelf creates its file at the first.
func (s *Store) Put(data []byte) (_ Ref, err error) {
	if s.writer == nil {
		if s.file, err = New(); err != nil {
			return Ref{}, err
		}
		s.writer = bufio.NewWriterSize(s.file, 64<<10)
	}
	place := Ref{s.size, len(data)}
	s.size += int64(len(data))
	_, err = s.writer.Write(data)
	return place, err
}

// Get reads a value back.
func (s *Store) Get(place Ref) ([]byte, error) {
	if err := s.writer.Flush(); err != nil {
		return nil, err
	}
	data := make([]byte, place.size)
	_, err := s.file.ReadAt(data, place.offset)
	return data, err
}

// Close discards all values.
func (s *Store) Close() {
	if s.writer != nil {
		s.file.Close()
	}
}
