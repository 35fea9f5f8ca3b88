package kv

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/s2"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/tracking"
	"github.com/jetferry/jetferry/internal/wire"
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
	r := wire.NewReader(data)
	for len(r.Rest()) > 0 {
		entry := r.Text()
		if entry == nil {
			return nil, errSegment
		}
		entries = append(entries, entry)
	}
	if len(entries) != s.Entries {
		return nil, errSegment
	}
	return entries, nil
}

// A packer collects the entries of one segment.
type packer struct {
	data, compressed             []byte
	entries, replacing, removing int
}

// packers keeps empty packers for their buffers, since each batch is packed twice.
var packers = sync.Pool{New: func() any { return new(packer) }}

// A segment that is written outside any batch is full at this size, or at MaxItems.
const fullSegmentBytes = 1 << 20

func (p *packer) full() bool { return p.entries >= MaxItems || len(p.data) >= fullSegmentBytes }

func (p *packer) add(entry tracking.Entry) {
	p.data = wire.AppendText(p.data, entry)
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
	for _, t := range items {
		if t.State == "" && !t.Stored {
			continue
		}
		entry, err = t.AppendEntry(entry[:0])
		if err != nil {
			return err
		}
		p.add(entry)
	}
	return nil
}

// pack moves the entries into a segment.
func (p *packer) pack(s *segment) {
	s.Entries, s.Replacing, s.Removing, s.Bytes = p.entries, p.replacing, p.removing, len(p.data)
	if p.entries > 0 {
		p.compressed = s2.Encode(p.compressed[:cap(p.compressed)], p.data)
		s.body = bytes.Clone(p.compressed)
		s.BodySum = xxhash.Sum64(s.body)
	}
	*p = packer{data: p.data[:0], compressed: p.compressed}
}
