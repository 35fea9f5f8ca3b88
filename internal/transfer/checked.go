package transfer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/jetferry/jetferry/internal/broker"
)

// A checked export is kept on disk as frames: a kind, a length and data. To read JSON is most of what an import costs,
// so an item with no failure is kept as its entry.
const (
	entryFrame = 'e'
	jsonFrame  = 'j'
)

// appendFrame adds a valid line, which was read from text.
func appendFrame(dst []byte, line Line, text []byte) (_ []byte, err error) {
	kind, data := byte(jsonFrame), text
	if line.Item.valid() && line.Item.Failure == nil && line.Past == nil && line.Vault == nil && line.Claim == nil {
		kind = entryFrame
		data, err = line.Item.Tracking.AppendEntry(make([]byte, 0, len(text)/2))
	}
	return append(binary.AppendUvarint(append(dst, kind), uint64(len(data))), data...), err
}

// Lines passes on the part's lines after its first.
func (p *Part) Lines(each func(Line) error) error {
	frames := bufio.NewReaderSize(io.NewSectionReader(p.file.copy, p.start, p.end-p.start), bufferBytes)
	for {
		kind, err := frames.ReadByte()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line, err := p.readFrame(frames, kind)
		if err == nil {
			err = each(line)
		}
		if err != nil {
			return err
		}
	}
}

func (p *Part) readFrame(frames *bufio.Reader, kind byte) (line Line, _ error) {
	size, err := binary.ReadUvarint(frames)
	if err != nil {
		return line, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(frames, data); err != nil {
		return line, err
	}
	if kind == entryFrame {
		return Line{Item: &Item{entry: data}}, nil
	}
	err = broker.Decode(p.Migration, data, &line)
	return line, err
}
