package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/s2"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A segment is the value in one slot: the claim of a batch with its items' tracking, which is the
// intent while the claim is held. It is stored as a line of JSON, followed by its body: the
// entries, each after its length, compressed with S2.
type segment struct {
	V     format.Version `json:"v"`
	Era   uint64         `json:"era,omitzero"`
	Slot  int            `json:"slot"`
	Stamp uint64         `json:"stamp"`
	// Dropped marks the place of a segment that a compaction has made needless. It is of no era.
	Dropped bool  `json:"dropped,omitzero"`
	Claim   Claim `json:"claim,omitzero"`

	// Of the Entries, Replacing follow an earlier one of their item, and of those Removing end its tracking.
	Entries   int `json:"entries,omitzero"`
	Replacing int `json:"replacing,omitzero"`
	Removing  int `json:"removing,omitzero"`
	// Bytes is the size of the entries, and BodySum the XXH64 of the body.
	Bytes   int    `json:"bytes,omitzero"`
	BodySum uint64 `json:"body_sum,omitzero,string"`
	// Object holds a body that does not fit in the message.
	Object string `json:"object,omitzero"`

	body []byte
	// checksum is the XXH64 of the line of JSON.
	checksum uint64
	// revision is zero for a key that was never written.
	revision Revision
	storedAt time.Time
}

// of reports whether the segment was written in a ledger's era. Otherwise its slot is unused there.
func (s *segment) of(l *Ledger) bool { return !s.revision.IsZero() && !s.Dropped && s.Era == l.Era }

var errSegment = errors.New("it is not as it was written")

// parseSegment reads the line of JSON. The zero Message gives a segment of no era.
func parseSegment(m *broker.Message) (*segment, error) {
	s := &segment{revision: Revision{m.Seq}, storedAt: m.Time}
	if m.Seq == 0 {
		return s, nil
	}
	line, body, _ := bytes.Cut(m.Data, []byte("\n"))
	s.body, s.checksum = body, xxhash.Sum64(line)
	return s, broker.Decode(m.Subject, line, s)
}

// marshal gives the stored value.
func (s *segment) marshal() ([]byte, error) {
	line, err := json.Marshal(s)
	s.checksum = xxhash.Sum64(line)
	return slices.Concat(line, []byte("\n"), s.body), err
}

// unpack gives the entries in the segment's body.
func (s *segment) unpack(body []byte) ([]tracking.Entry, error) {
	if s.Entries == 0 {
		return nil, nil
	}
	if xxhash.Sum64(body) != s.BodySum {
		return nil, errSegment
	}
	data, err := s2.Decode(nil, body)
	if err != nil {
		return nil, errSegment
	}
	entries := make([]tracking.Entry, 0, min(max(s.Entries, 0), len(data)))
	for len(data) > 0 {
		size, n := binary.Uvarint(data)
		if n <= 0 || size == 0 || size > uint64(len(data)-n) {
			return nil, errSegment
		}
		end := n + int(size)
		entries, data = append(entries, data[n:end:end]), data[end:]
	}
	if len(entries) != s.Entries {
		return nil, errSegment
	}
	return entries, nil
}

// A packer collects the entries of one segment.
type packer struct {
	data                         []byte
	entries, replacing, removing int
}

// A segment that is written outside any batch is full at this size, or at MaxItems.
const fullSegmentBytes = 1 << 20

func (p *packer) full() bool { return p.entries >= MaxItems || len(p.data) >= fullSegmentBytes }

func (p *packer) add(entry tracking.Entry) {
	p.data = append(binary.AppendUvarint(p.data, uint64(len(entry))), entry...)
	p.entries++
	if entry.Replaces() {
		p.replacing++
	}
	if entry.State() == "" {
		p.removing++
	}
}

func (p *packer) addItems(items []*tracking.Item) (err error) {
	var entry []byte
	for i, t := range items {
		if t.State == "" && !t.Stored {
			continue
		}
		entry, err = t.AppendEntry(entry[:0])
		if err != nil {
			return err
		}
		if i == 0 {
			p.data = slices.Grow(p.data, min(len(items)*(len(entry)+16), fullSegmentBytes))
		}
		p.add(entry)
	}
	return nil
}

// pack moves the entries into a segment.
func (p *packer) pack(s *segment) {
	s.Entries, s.Replacing, s.Removing, s.Bytes = p.entries, p.replacing, p.removing, len(p.data)
	if p.entries > 0 {
		s.body = s2.Encode(nil, p.data)
		s.BodySum = xxhash.Sum64(s.body)
	}
	*p = packer{data: p.data[:0]}
}
