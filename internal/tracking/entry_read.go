package tracking

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/wire"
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
	r := wire.NewReader(e)
	r.Take(1)
	named := Item{Row: r.Number(), Identity: item.Identity(r.Text())}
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
	r := wire.NewReader(e)
	t, flags := &room.item, r.Take(1)[0]
	t.State, t.Stored, t.New = e.State(), true, flags&isNew != 0
	t.Row, t.Identity = r.Number(), item.Identity(r.Text())
	if t.State == "" {
		return t, endOfEntry(&r)
	}
	if flags&hasVersion != 0 {
		t.Version = item.Hash(r.Take(len(t.Version)))
	}
	if flags&hasLinks != 0 {
		t.Refers, t.Uses = wire.ReadTexts[item.Identity](&r), wire.ReadTexts[string](&r)
	}
	if flags&hasError != 0 {
		t.Error = readJSON[Error](&r)
	}
	for i := range r.Length() {
		record := &room.record
		if i == 0 {
			t.Records, record.Runs = room.records[:0], room.runs[:0]
		} else {
			record = &Record{}
		}
		readRecord(&r, record, skim)
		t.Records = append(t.Records, record)
	}
	if t.State == Failed && t.Error == nil {
		return nil, errEntry
	}
	return t, endOfEntry(&r)
}

func readRecord(r *wire.Reader, record *Record, skim bool) {
	head := r.Take(2)
	parts := head[0]
	if head[1] > byte(Returned-Written) {
		r.Fail()
		return
	}
	record.State, record.Linked = Written+RecordState(head[1]), parts&isLinked != 0
	if name := r.Text(); record.Destination != string(name) {
		record.Destination = string(name)
	}
	record.Key, record.Since = r.Text(), r.Number()
	for range r.Length() {
		record.Runs = append(record.Runs, r.Number())
	}
	record.Runs = slices.Clip(record.Runs)
	if len(record.Runs) == 0 {
		r.Fail()
	}
	if parts&hasSent != 0 {
		record.Sent = item.Hash(r.Take(len(record.Sent)))
	}
	if parts&hasMatches != 0 {
		record.Matches = wire.ReadTexts[jsontext.Value](r)
	}
	if parts&hasSending != 0 {
		record.Sending = r.Text()
	}
	record.View, record.Receipt, record.Absence = string(r.Text()), string(r.Text()), string(r.Text())
	record.Before = readImage(r, parts&hasBefore != 0, skim)
	record.Previous = readImage(r, parts&hasPrevious != 0, skim)
	record.Unlinked = readImage(r, parts&hasUnlinked != 0, skim)
	if evidence := readBlock(r); !skim {
		record.Fields, record.Altered = readFields(&evidence), readFields(&evidence)
		if len(evidence.Rest()) > 0 {
			record.Filled = append([]string{}, wire.ReadTexts[string](&evidence)...)
		}
		if !evidence.Whole() {
			r.Fail()
		}
	}
	if parts&hasRarities != 0 {
		rare := readJSON[rarities](r)
		record.Create, record.Displaced, record.Ignored, record.Opaque, record.Remade = rare.Create, rare.Displaced, rare.Ignored, rare.Opaque, rare.Remade
		record.Remembered, record.Revised, record.Task, record.Referred = rare.Remembered, rare.Revised, rare.Task, rare.Referred
	}
}

func readFields(r *wire.Reader) Fields {
	n := r.Length()
	if n == 0 {
		return nil
	}
	// The names are cut from one string.
	fields, all := make(Fields, n), string(r.Rest())
	for i := range fields {
		size := len(r.Text())
		end := len(all) - len(r.Rest())
		fields[i].Name = all[end-size : end]
		if more := r.Length(); more > 0 {
			fields[i].More = make([]uint64, more)
		}
	}
	for i := range fields {
		fields[i].Hash = binary.LittleEndian.Uint64(r.Take(8))
		for j := range fields[i].More {
			fields[i].More[j] = binary.LittleEndian.Uint64(r.Take(8))
		}
	}
	return fields
}

func readImage(r *wire.Reader, present, skim bool) *Image {
	if !present {
		return nil
	}
	block := readBlock(r)
	if skim {
		return &Image{}
	}
	names := wire.ReadTexts[string](&block)
	image := &Image{Values: make(map[string]jsontext.Value, len(names))}
	for _, name := range names {
		image.Values[name] = block.Text()
	}
	image.Absent = wire.ReadTexts[string](&block)
	if !block.Whole() {
		r.Fail()
	}
	return image
}

func readBlock(r *wire.Reader) wire.Reader {
	return wire.NewReader(r.Take(int(binary.LittleEndian.Uint32(r.Take(blockHead)))))
}

func endOfEntry(r *wire.Reader) error {
	if !r.Whole() {
		return errEntry
	}
	return nil
}

func readJSON[T any](r *wire.Reader) *T {
	value := new(T)
	if json.Unmarshal(r.Text(), value) != nil {
		r.Fail()
	}
	return value
}
