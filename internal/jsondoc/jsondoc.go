// Package jsondoc edits the text of a JSON object and keeps its layout.
package jsondoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

const byteOrderMark = "\uFEFF"

// A Document is a JSON object as someone laid it out. An edit leaves all that it does not
// change as it was, so that undoing it can give the same bytes back.
type Document struct {
	text   []byte
	Record item.Object
}

// Parse reads a JSON object, which may follow a byte order mark.
func Parse(text []byte) (Document, error) {
	v, err := item.Decode(bytes.TrimPrefix(text, []byte(byteOrderMark)))
	record, ok := v.(item.Object)
	if err == nil && !ok {
		err = errors.New("it holds another kind of value")
	}
	return Document{text, record}, err
}

// A member is the text of one field, without the comma before it.
type member struct {
	name string
	// The text is lead, quoted, colon, value and trail.
	lead, quoted, colon, value, trail string
}

// split cuts the text after the opening brace and after the last value.
func (d Document) split() (head string, members []member, tail string, err error) {
	text := string(d.text)
	start := strings.IndexByte(text, '{')
	dec := jsontext.NewDecoder(bytes.NewBuffer(d.text[start:]))
	if _, err := dec.ReadToken(); err != nil {
		return "", nil, "", err
	}
	end := start + 1
	// next gives a name or a value, and the text before it.
	next := func() (before, value string, err error) {
		raw, err := dec.ReadValue()
		if err != nil {
			return "", "", err
		}
		from := end
		end = start + int(dec.InputOffset())
		return text[from : end-len(raw)], text[end-len(raw) : end], nil
	}
	for dec.PeekKind() != '}' {
		var m member
		m.lead, m.quoted, err = next()
		if err != nil {
			return "", nil, "", err
		}
		m.colon, m.value, err = next()
		if err != nil {
			return "", nil, "", err
		}
		if len(members) > 0 {
			members[len(members)-1].trail, m.lead, _ = strings.Cut(m.lead, ",")
		}
		name, err := jsontext.AppendUnquote(nil, m.quoted)
		if err != nil {
			return "", nil, "", err
		}
		m.name = string(name)
		members = append(members, m)
	}
	return text[:start+1], members, text[end:], nil
}

// Edit sets and removes fields. New ones go last, laid out like the one before them.
func (d Document) Edit(set item.Object, unset []string) ([]byte, error) {
	head, members, tail, err := d.split()
	if err != nil {
		return nil, err
	}
	added := member{colon: ":"}
	if n := len(members); n > 0 {
		added.lead, added.colon = members[n-1].lead, members[n-1].colon
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if _, there := d.Record[name]; !there {
			quoted, err := jsontext.AppendQuote(nil, name)
			if err != nil {
				return nil, err
			}
			added.name, added.quoted = name, string(quoted)
			members = append(members, added)
		}
	}

	out, comma := []byte(head), ""
	for _, m := range members {
		if slices.Contains(unset, m.name) {
			continue
		}
		if value, ok := set[m.name]; ok {
			m.value, err = m.spell(value, d.Record[m.name])
			if err != nil {
				return nil, err
			}
		}
		out = append(out, comma+m.lead+m.quoted+m.colon+m.value...)
		comma = m.trail + ","
	}
	return append(out, tail...), nil
}

// spell gives the text for a member's new value, indented if the member has a line of its own.
func (m member) spell(value, old any) (string, error) {
	text, err := item.Encode(value)
	if err != nil {
		return "", err
	}
	if was, _ := item.Encode(old); m.value != "" && bytes.Equal(was, text) {
		return m.value, nil
	}
	line := strings.LastIndexByte(m.lead, '\n')
	if line < 0 {
		return string(text), nil
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, text, m.lead[line+1:], m.lead[line+1:])
	if strings.Contains(m.lead, "\r\n") {
		return strings.ReplaceAll(indented.String(), "\n", "\r\n"), err
	}
	return indented.String(), err
}
