package tracking

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

var errEntry = errors.New("an entry of tracking is malformed")

// State is that of the entry's item. It is empty if the entry removes tracking.
func (e Entry) State() State {
	if len(e) == 0 || int(e[0]&stateBits) >= len(itemStates) {
		return ""
	}
	return itemStates[e[0]&stateBits]
}

// Replaces reports whether the item may have an earlier entry. If not, it has none.
func (e Entry) Replaces() bool { return len(e) > 0 && e[0]&isStored != 0 }

// Token is that of the entry's item.
func (e Entry) Token() string {
	r := reader{rest: e}
	r.take(1)
	named := Item{Row: r.number(), Identity: item.Identity(r.text())}
	return named.Token()
}

// Decode reads the whole item. Its keys and values share the entry's bytes.
func (e Entry) Decode() (*Item, error) { return e.decode(&room{}, false) }

// Skim is a faster Decode that leaves out each record's Fields, Altered and Filled, and leaves its
// images empty. Such an item must not be stored again.
func (e Entry) Skim() (*Item, error) { return e.decode(&room{}, true) }

// A Skimmer skims many entries into the same memory, which halves the time of a scan.
type Skimmer struct{ room room }

// Skim is Entry.Skim for an item whose struct, records and Runs are valid only until the next call.
func (s *Skimmer) Skim(e Entry) (*Item, error) {
	s.room = room{record: Record{Destination: s.room.record.Destination}}
	return e.decode(&s.room, true)
}

// A room holds what nearly every item needs, in one allocation.
type room struct {
	item    Item
	record  Record
	records [1]*Record
	runs    [2]int
}

func (e Entry) decode(room *room, skim bool) (*Item, error) {
	r := reader{rest: e}
	t, flags := &room.item, r.take(1)[0]
	t.State, t.Stored, t.New = e.State(), true, flags&isNew != 0
	t.Row, t.Identity = r.number(), item.Identity(r.text())
	if t.State == "" {
		return t, r.end()
	}
	if flags&hasVersion != 0 {
		t.Version = item.Hash(r.take(len(t.Version)))
	}
	if flags&hasLinks != 0 {
		t.Refers, t.Uses = readTexts[item.Identity](&r), readTexts[string](&r)
	}
	if flags&hasError != 0 {
		t.Error = readJSON[Error](&r)
	}
	for i := range r.length() {
		record := &room.record
		if i == 0 {
			t.Records, record.Runs = room.records[:0], room.runs[:0]
		} else {
			record = &Record{}
		}
		r.record(record, skim)
		t.Records = append(t.Records, record)
	}
	if t.State == Failed && t.Error == nil {
		return nil, errEntry
	}
	return t, r.end()
}

// A reader takes an entry apart from the front. Once it has failed, it gives zeros.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) record(record *Record, skim bool) {
	head := r.take(2)
	parts, state := head[0], int(head[1])
	record.State = recordStates[min(state, len(recordStates)-1)]
	if name := r.text(); record.Destination != string(name) {
		record.Destination = string(name)
	}
	record.Key, record.Since = r.text(), r.number()
	for range r.length() {
		record.Runs = append(record.Runs, r.number())
	}
	record.Runs = slices.Clip(record.Runs)
	r.failed = r.failed || state >= len(recordStates) || len(record.Runs) == 0
	if parts&hasSent != 0 {
		record.Sent = item.Hash(r.take(len(record.Sent)))
	}
	if parts&hasMatches != 0 {
		record.Matches = readTexts[jsontext.Value](r)
	}
	if parts&hasSending != 0 {
		record.Sending = r.text()
	}
	record.View, record.Receipt, record.Absence = string(r.text()), string(r.text()), string(r.text())
	record.Before = r.image(parts&hasBefore != 0, skim)
	record.Previous = r.image(parts&hasPrevious != 0, skim)
	record.Unlinked = r.image(parts&hasUnlinked != 0, skim)
	if evidence := r.block(); !skim {
		record.Fields, record.Altered = evidence.fields(), evidence.fields()
		if len(evidence.rest) > 0 {
			record.Filled = append([]string{}, readTexts[string](&evidence)...)
		}
		r.failed = r.failed || evidence.end() != nil
	}
	if parts&hasRarities != 0 {
		rare := readJSON[rarities](r)
		record.Create, record.Displaced, record.Ignored, record.Opaque, record.Remade = rare.Create, rare.Displaced, rare.Ignored, rare.Opaque, rare.Remade
	}
}

func (r *reader) fields() Fields {
	n := r.length()
	if n == 0 {
		return nil
	}
	// The names are cut from one string.
	fields, all := make(Fields, n), string(r.rest)
	for i := range fields {
		size := len(r.text())
		end := len(all) - len(r.rest)
		fields[i].Name = all[end-size : end]
		if more := r.length(); more > 0 {
			fields[i].More = make([]uint64, more)
		}
	}
	for i := range fields {
		fields[i].Hash = binary.LittleEndian.Uint64(r.take(8))
		for j := range fields[i].More {
			fields[i].More[j] = binary.LittleEndian.Uint64(r.take(8))
		}
	}
	return fields
}

func (r *reader) image(present, skim bool) *Image {
	if !present {
		return nil
	}
	block := r.block()
	if skim {
		return &Image{}
	}
	names := readTexts[string](&block)
	image := &Image{Values: make(map[string]jsontext.Value, len(names))}
	for _, name := range names {
		image.Values[name] = block.text()
	}
	image.Absent = readTexts[string](&block)
	r.failed = r.failed || block.end() != nil
	return image
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) end() error {
	if r.failed || len(r.rest) > 0 {
		return errEntry
	}
	return nil
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail()
		return make([]byte, len(item.Hash{}))
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) number() int {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > math.MaxInt {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int(n)
}

// length reads how many parts follow, each of which takes at least a byte.
func (r *reader) length() int {
	n := r.number()
	if n > len(r.rest) {
		r.fail()
		return 0
	}
	return n
}

// text is nil if it is empty.
func (r *reader) text() []byte {
	if n := r.length(); n > 0 {
		return r.take(n)
	}
	return nil
}

func (r *reader) block() reader {
	return reader{rest: r.take(int(binary.LittleEndian.Uint32(r.take(blockHead))))}
}

func readTexts[T text](r *reader) (values []T) {
	n := r.length()
	values = slices.Grow(values, n)
	for range n {
		values = append(values, T(r.text()))
	}
	return slices.Clip(values)
}

func readJSON[T any](r *reader) *T {
	value := new(T)
	if json.Unmarshal(r.text(), value) != nil {
		r.fail()
	}
	return value
}
