package compact

import "encoding/binary"

const pageBytes = 64 << 10

// Texts holds many short strings.
type Texts struct{ pages [][]byte }

// A Text is a string's place in Texts. The zero Text is the empty string.
type Text struct{ page, offset uint32 }

// Add stores a string.
func (t *Texts) Add(text []byte) Text {
	if len(text) == 0 {
		return Text{}
	}
	n, size := len(t.pages), len(text)+binary.MaxVarintLen32
	if n == 0 || len(t.pages[n-1])+size > pageBytes {
		t.pages, n = append(t.pages, make([]byte, 0, max(size, pageBytes))), n+1
	}
	page := t.pages[n-1]
	t.pages[n-1] = append(binary.AppendUvarint(page, uint64(len(text))), text...)
	return Text{uint32(n), uint32(len(page))}
}

// Get gives a string back. The caller must not change it.
func (t *Texts) Get(at Text) []byte {
	if at.page == 0 {
		return nil
	}
	rest := t.pages[at.page-1][at.offset:]
	size, n := binary.Uvarint(rest)
	return rest[n:][:size:size]
}
