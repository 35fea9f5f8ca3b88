package events

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/wire"
)

// A batchHeader is the first line of a batch's message. Its entries follow in binary, so that
// payloads are neither scanned nor escaped.
//
// An entry is its flags, row, identity, payload and tracking, and then the parts that its flags
// announce, as package wire writes them.
type batchHeader struct {
	V     format.Version `json:"v"`
	Items int            `json:"items"`
}

// The low flags of an entry. Its booleans take the bits from firstBoolean up.
const (
	hasVersion = 1 << iota
	// hasTypes says that the types differ from those of the entry before, which they seldom do.
	hasTypes
	hasRefs
	hasError
	errorIsBlocked
	hasLine
	hasJoins
	firstBoolean
)

// minEntrySize is the size of an entry with nothing set.
const minEntrySize = 5

var errDamaged = errors.New("the entries are damaged")

func (e *Entry) booleans() [13]*bool {
	return [...]*bool{&e.Known, &e.Partial, &e.Drop, &e.Prune, &e.Draft, &e.Unlink, &e.Vacate, &e.Reinstate, &e.Recheck, &e.Again, &e.Store, &e.Shared, &e.GiveWay}
}

func encodeBatch(entries []Entry) []byte {
	size := 32
	for i := range entries {
		size += entries[i].Size() - len(entries[i].Types)
	}
	data := fmt.Appendf(make([]byte, 0, size), "%s,\"items\":%d}\n", format.Prefix, len(entries))
	var types item.Types
	for i := range entries {
		data = entries[i].appendAfter(data, types)
		types = entries[i].Types
	}
	return data
}

// Append adds the entry to dst, for DecodeEntry.
func (e *Entry) Append(dst []byte) []byte { return e.appendAfter(dst, "") }

// appendAfter adds the entry to dst, which ends in an entry with the given types.
func (e *Entry) appendAfter(dst []byte, previous item.Types) []byte {
	flags := e.flags(previous)
	dst = wire.AppendNumber(dst, flags)
	dst = wire.AppendNumber(dst, e.Row)
	dst = wire.AppendText(dst, e.Identity)
	dst = wire.AppendText(dst, e.Payload)
	dst = wire.AppendText(dst, e.Tracking)
	if flags&hasVersion != 0 {
		dst = append(dst, e.Version[:]...)
	}
	if flags&hasTypes != 0 {
		dst = wire.AppendText(dst, e.Types)
	}
	if flags&hasRefs != 0 {
		dst = wire.AppendNumber(dst, len(e.Refs))
		for _, name := range slices.Sorted(maps.Keys(e.Refs)) {
			dst = wire.AppendText(wire.AppendText(dst, name), e.Refs[name])
		}
	}
	if flags&hasError != 0 {
		dst = wire.AppendText(wire.AppendText(dst, e.Error.Category), e.Error.Message)
	}
	if flags&hasLine != 0 {
		dst = wire.AppendNumber(dst, e.Line)
	}
	if flags&hasJoins != 0 {
		dst = wire.AppendTexts(dst, e.Joins)
	}
	return dst
}

func (e *Entry) flags(previous item.Types) (flags int) {
	set := func(flag int, on bool) {
		if on {
			flags |= flag
		}
	}
	set(hasVersion, e.Version != item.Hash{})
	set(hasTypes, e.Types != previous)
	set(hasRefs, len(e.Refs) > 0)
	set(hasError, e.Error != nil)
	set(hasLine, e.Line > 0)
	set(hasJoins, len(e.Joins) > 0)
	set(errorIsBlocked, e.Error != nil && e.Error.Blocked)
	for i, boolean := range e.booleans() {
		set(firstBoolean<<i, *boolean)
	}
	return flags
}

// decodeBatch reads a batch's message. The entries share its memory.
func decodeBatch(subject string, data []byte) ([]Entry, error) {
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	var header batchHeader
	if err := broker.Decode(subject, line, &header); err != nil {
		return nil, err
	}
	if header.Items < 0 || header.Items > len(rest)/minEntrySize {
		return nil, fmt.Errorf("read %s: %w", subject, errDamaged)
	}
	entries := make([]Entry, header.Items)
	r := entryReader{Reader: wire.NewReader(rest)}
	for i := range entries {
		r.read(&entries[i])
	}
	if err := r.finish(); err != nil {
		return nil, fmt.Errorf("read %s: %w", subject, err)
	}
	return entries, nil
}

// DecodeEntry reads what Append wrote. The entry shares its memory.
func DecodeEntry(data []byte) (entry Entry, _ error) {
	r := entryReader{Reader: wire.NewReader(data)}
	r.read(&entry)
	return entry, r.finish()
}

// An entryReader reads entries one after another.
type entryReader struct {
	wire.Reader
	types item.Types
}

func (r *entryReader) read(e *Entry) {
	flags := r.Number()
	e.Row = r.Number()
	e.Identity = item.Identity(r.Text())
	e.Payload = r.Text()
	e.Tracking = r.Text()
	if flags&hasVersion != 0 {
		copy(e.Version[:], r.Take(len(e.Version)))
	}
	if flags&hasTypes != 0 {
		r.types = item.Types(r.Text())
	}
	e.Types = r.types
	if flags&hasRefs != 0 {
		e.Refs = r.refs()
	}
	if flags&hasError != 0 {
		e.Error = &item.Failure{Category: item.Category(r.Text()), Message: string(r.Text()), Blocked: flags&errorIsBlocked != 0}
	}
	if flags&hasLine != 0 {
		e.Line = r.Number()
	}
	if flags&hasJoins != 0 {
		e.Joins = wire.ReadTexts[string](&r.Reader)
	}
	for i, boolean := range e.booleans() {
		*boolean = flags&(firstBoolean<<i) != 0
	}
}

func (r *entryReader) refs() map[string]jsontext.Value {
	refs := map[string]jsontext.Value{}
	for range r.Length() {
		name := string(r.Text())
		refs[name] = r.Text()
	}
	return refs
}

func (r *entryReader) finish() error {
	if !r.Whole() {
		return errDamaged
	}
	return nil
}
