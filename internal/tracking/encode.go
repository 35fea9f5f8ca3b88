package tracking

import (
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

// AppendJSON gives the same bytes as json.Marshal, and a test holds it to that. It is written by
// hand because a first run encodes each item twice, which took a tenth of its time through reflection.
// A new field needs a line here as well as its struct tag.
func (t *Item) AppendJSON(dst []byte) ([]byte, error) {
	e := &encoder{out: append(dst, format.Prefix...)}
	e.raw("identity", []byte(t.Identity))
	member(e, "row", t.Row != 0, t.Row)
	e.text("state", string(t.State))
	e.hash("version", t.Version)
	e.flag("new", t.New)
	if len(t.Records) > 0 {
		e.write(`,"records":[`)
		for _, r := range t.Records {
			e.comma()
			e.record(r)
		}
		e.write("]")
	}
	member(e, "error", t.Error != nil, t.Error)
	member(e, "refers", len(t.Refers) > 0, t.Refers)
	if len(t.Uses) > 0 {
		e.texts("uses", t.Uses)
	}
	e.write("}")
	return e.out, e.err
}

func (e *encoder) record(r *Record) {
	e.write(`{"destination":`)
	e.quote(r.Destination)
	e.raw("key", r.Key)
	member(e, "create", r.Create != nil, r.Create)
	member(e, "matches", len(r.Matches) > 0, r.Matches)
	e.hash("sent", r.Sent)
	if len(r.Fields) > 0 {
		e.name("fields")
		e.fields(r.Fields)
	}
	member(e, "altered", len(r.Altered) > 0, r.Altered)
	member(e, "opaque", len(r.Opaque) > 0, r.Opaque)
	if r.Filled != nil {
		e.texts("filled", r.Filled)
	}
	e.text("view", r.View)
	e.text("receipt", r.Receipt)
	member(e, "dropped", len(r.Ignored) > 0, r.Ignored)
	member(e, "displaced", r.Displaced != nil, r.Displaced)
	member(e, "before", r.Before != nil, r.Before)
	member(e, "previous", r.Previous != nil, r.Previous)
	member(e, "unlinked", r.Unlinked != nil, r.Unlinked)
	e.write(`,"runs":[`)
	for _, run := range r.Runs {
		e.comma()
		e.out = strconv.AppendInt(e.out, int64(run), 10)
	}
	e.write("]")
	member(e, "since", r.Since != 0, r.Since)
	member(e, "remade", r.Remade != 0, r.Remade)
	e.raw("sending", r.Sending)
	e.text("absence", r.Absence)
	if r.State != Written {
		flags := flagsOf(r.State)
		e.flag("doubt", flags.Doubt)
		e.flag("undoing", flags.Undoing)
		e.flag("may_be_absent", flags.MayBeAbsent)
		e.flag("released", flags.Released)
		e.text("state", string(flags.State))
	}
	e.write("}")
}

func (e *encoder) fields(fields Fields) {
	e.write("{")
	for _, field := range fields {
		e.comma()
		e.quote(field.Name)
		e.write(`:"`)
		e.out = appendFieldHash(e.out, field.Hash)
		for _, more := range field.More {
			e.out = appendFieldHash(append(e.out, ' '), more)
		}
		e.write(`"`)
	}
	e.write("}")
}

// An encoder appends JSON. Its methods for members leave out a zero value, as the omitzero tag does.
type encoder struct {
	out []byte
	err error
}

func (e *encoder) write(text string) { e.out = append(e.out, text...) }

// comma separates what follows from an earlier member or element, if there is one.
func (e *encoder) comma() {
	if last := e.out[len(e.out)-1]; last != '{' && last != '[' {
		e.write(",")
	}
}

func (e *encoder) quote(text string) {
	out, err := jsontext.AppendQuote(e.out, text)
	e.out, e.err = out, cmp.Or(e.err, err)
}

func (e *encoder) name(name string) { e.out = append(append(append(e.out, `,"`...), name...), `":`...) }

func (e *encoder) raw(name string, value []byte) {
	if len(value) > 0 {
		e.name(name)
		e.out = append(e.out, value...)
	}
}

func (e *encoder) flag(name string, set bool) {
	if set {
		e.name(name)
		e.write("true")
	}
}

func (e *encoder) text(name, text string) {
	if text != "" {
		e.name(name)
		e.quote(text)
	}
}

func (e *encoder) texts(name string, texts []string) {
	e.name(name)
	e.write("[")
	for _, text := range texts {
		e.comma()
		e.quote(text)
	}
	e.write("]")
}

func (e *encoder) hash(name string, h item.Hash) {
	if h != (item.Hash{}) {
		e.name(name)
		e.out, _ = h.AppendText(append(e.out, '"'))
		e.write(`"`)
	}
}

// member adds a rare member, if it is present, through reflection.
func member[T any](e *encoder, name string, present bool, value T) {
	if present {
		data, err := json.Marshal(value)
		e.raw(name, data)
		e.err = cmp.Or(e.err, err)
	}
}
