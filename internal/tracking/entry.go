package tracking

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/wire"
)

// An Entry is the stored form of an Item. It has the same bytes in a segment, the index and a batch.
//
// It is a byte of flags, the row, the identity, and the parts that the flags name, as package
// wire writes them. entry_read.go reads what this file writes.
type Entry []byte

// An entry's flags. The low three bits are the place of its state in itemStates.
const (
	stateBits = 7

	isStored = 1 << (iota + 2)
	isNew
	hasVersion
	hasLinks
	hasError
)

// The parts that a record has beyond its destination, state, key, runs and evidence.
const (
	hasSent = 1 << iota
	hasBefore
	hasPrevious
	hasMatches
	hasSending
	hasUnlinked
	hasRarities
	isLinked
)

// The places in this list are stored, so new states go at the end.
var itemStates = []State{"", Migrated, Failed, Pending, Pruned}

// rarities are the parts of a record that few have. They are stored as JSON.
type rarities struct {
	Create     *OpenCreate    `json:"create,omitzero"`
	Displaced  *Image         `json:"displaced,omitzero"`
	Ignored    []string       `json:"ignored,omitempty"`
	Opaque     []string       `json:"opaque,omitempty"`
	Remade     int            `json:"remade,omitzero"`
	Remembered jsontext.Value `json:"remembered,omitzero"`
	Revised    int            `json:"revised,omitzero"`
	Task       string         `json:"task,omitzero"`
	Referred   *References    `json:"referred,omitzero"`
}

func bit(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// AppendEntry appends the item's Entry. That of an item with no State says that its tracking is removed.
func (t *Item) AppendEntry(dst []byte) (_ []byte, err error) {
	state := slices.Index(itemStates, t.State)
	if state < 0 {
		return nil, fmt.Errorf("an item has the unknown state %q", t.State)
	}
	flags := byte(state) | bit(t.Stored, isStored) | bit(t.New, isNew) | bit(t.Version != item.Hash{}, hasVersion) |
		bit(len(t.Refers)+len(t.Uses) > 0, hasLinks) | bit(t.Error != nil, hasError)
	dst = wire.AppendText(wire.AppendNumber(append(dst, flags), t.Row), t.Identity)
	if t.State == "" {
		return dst, nil
	}
	if flags&hasVersion != 0 {
		dst = append(dst, t.Version[:]...)
	}
	if flags&hasLinks != 0 {
		dst = wire.AppendTexts(wire.AppendTexts(dst, t.Refers), t.Uses)
	}
	if t.Error != nil {
		dst, err = appendJSON(dst, t.Error)
	}
	dst = wire.AppendNumber(dst, len(t.Records))
	for _, r := range t.Records {
		if err == nil {
			dst, err = appendRecord(dst, r)
		}
	}
	return dst, err
}

func appendRecord(dst []byte, r *Record) ([]byte, error) {
	if r.State == Untracked {
		return nil, errors.New("a record has no state")
	}
	rare := r.Create != nil || r.Displaced != nil || len(r.Ignored)+len(r.Opaque) > 0 || r.Remade != 0 ||
		r.Remembered != nil || r.Revised != 0 || r.Task != "" || r.Referred != nil
	parts := bit(r.Sent != item.Hash{}, hasSent) | bit(r.Before != nil, hasBefore) | bit(r.Previous != nil, hasPrevious) |
		bit(len(r.Matches) > 0, hasMatches) | bit(r.Sending != nil, hasSending) | bit(r.Unlinked != nil, hasUnlinked) |
		bit(rare, hasRarities) | bit(r.Linked, isLinked)
	dst = wire.AppendText(wire.AppendText(append(dst, parts, byte(r.State-Written)), r.Destination), r.Key)
	dst = wire.AppendNumber(wire.AppendNumber(dst, r.Since), len(r.Runs))
	for _, run := range r.Runs {
		dst = wire.AppendNumber(dst, run)
	}
	if parts&hasSent != 0 {
		dst = append(dst, r.Sent[:]...)
	}
	if parts&hasMatches != 0 {
		dst = wire.AppendTexts(dst, r.Matches)
	}
	if parts&hasSending != 0 {
		dst = wire.AppendText(dst, r.Sending)
	}
	dst = wire.AppendText(wire.AppendText(wire.AppendText(dst, r.View), r.Receipt), r.Absence)

	// What follows is in blocks, which a skim passes over.
	for _, image := range []*Image{r.Before, r.Previous, r.Unlinked} {
		if image != nil {
			dst = endBlock(appendImage(beginBlock(dst), image), len(dst))
		}
	}
	dst = endBlock(appendEvidence(beginBlock(dst), r), len(dst))
	if rare {
		return appendJSON(dst, &rarities{r.Create, r.Displaced, r.Ignored, r.Opaque, r.Remade, r.Remembered, r.Revised, r.Task, r.Referred})
	}
	return dst, nil
}

// A block starts with its length in so many bytes, since that is known only at its end.
const blockHead = 4

func beginBlock(dst []byte) []byte { return append(dst, make([]byte, blockHead)...) }

func endBlock(dst []byte, start int) []byte {
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-blockHead))
	return dst
}

func appendEvidence(dst []byte, r *Record) []byte {
	dst = appendFields(appendFields(dst, r.Fields), r.Altered)
	// A nil Filled says that they are not known.
	if r.Filled == nil {
		return dst
	}
	return wire.AppendTexts(dst, r.Filled)
}

// appendFields puts the names together. They are the same in most entries, and so compress to almost nothing.
func appendFields(dst []byte, fields Fields) []byte {
	dst = wire.AppendNumber(dst, len(fields))
	for _, field := range fields {
		dst = wire.AppendNumber(wire.AppendText(dst, field.Name), len(field.More))
	}
	for _, field := range fields {
		dst = binary.LittleEndian.AppendUint64(dst, field.Hash)
		for _, more := range field.More {
			dst = binary.LittleEndian.AppendUint64(dst, more)
		}
	}
	return dst
}

func appendImage(dst []byte, image *Image) []byte {
	names := slices.AppendSeq(make([]string, 0, 16), maps.Keys(image.Values))
	slices.Sort(names)
	dst = wire.AppendTexts(dst, names)
	for _, name := range names {
		dst = wire.AppendText(dst, image.Values[name])
	}
	return wire.AppendTexts(dst, image.Absent)
}

func appendJSON[T any](dst []byte, value *T) ([]byte, error) {
	data, err := json.Marshal(value)
	return wire.AppendText(dst, data), err
}

// MakeFirst marks the entry as one that replaces none, as when the earlier ones are dropped.
func (e Entry) MakeFirst() { e[0] &^= isStored }
