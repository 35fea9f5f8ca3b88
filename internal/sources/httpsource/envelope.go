package httpsource

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
)

// These limit how much of a reply an envelope keeps.
const (
	maxFields    = 1000
	maxDepth     = 8
	maxFieldSize = 64 << 10
)

// An envelope is what a JSON reply has around its rows.
type envelope struct {
	// fields are the plain values beside the rows and in objects that are about paging.
	fields []field
	// others counts the objects and arrays that were skipped.
	others int
	// hasList says that there is an array where `items` looks. length is the length of the array that `items` iterates over, if known.
	hasList bool
	length  int
	// firstError is the first entry of a top-level `errors` array, as in GraphQL. otherError is any other top-level `error` or `errors`.
	firstError, otherError string
	// wellFormed says that the JSON is valid to its end. If not, the reader of the rows reports why.
	wellFormed bool
}

// A field is a value in an envelope, or a header.
type field struct {
	path  []string
	value any
	// expr is the jq that selects the value, where path alone does not.
	expr string
}

// get returns the value of the field at this path, and whether there is one.
func (e *envelope) get(path ...string) (any, bool) {
	i := slices.IndexFunc(e.fields, func(f field) bool { return slices.Equal(f.path, path) })
	if i < 0 {
		return nil, false
	}
	return e.fields[i].value, true
}

// inRecord reports whether a field belongs to an object with an id. An order's `total`, say, is not a count of rows.
func (e *envelope) inRecord(f field) bool {
	_, found := e.get(append(slices.Clone(f.path[:len(f.path)-1]), "id")...)
	return found
}

type envelopeReader struct {
	envelope
	dec sources.Scanner
	// program is the text of `items` if it is not a plain path.
	program string
	// path leads to the array that `items` selects or iterates over, if hasPath.
	path    []string
	hasPath bool
}

// iteration matches an expression that begins by iterating over an array, as `[.rows[] | …]` and `.rows | map(…)` do.
var iteration = regexp.MustCompile(`^(?:\[((?:\.\w+)+|\.)\[\](?: \||\.|\])|(?:((?:\.\w+)+) \| )?(?:map\(|\[\.\[\] \|))`)

func readEnvelope(r io.Reader, items *mapping.Expr) *envelope {
	e := envelopeReader{dec: sources.NewScanner(r)}
	e.path, e.hasPath = sources.PathOf(items)
	if !e.hasPath {
		e.program = items.String()
		if match := iteration.FindStringSubmatch(e.program); match != nil {
			e.path, e.hasPath = strings.FieldsFunc(match[1]+match[2], func(r rune) bool { return r == '.' }), true
		}
	} else if len(e.path) == 0 && e.dec.PeekKind() == '[' {
		return &envelope{hasList: true}
	}
	if e.value(nil) == nil {
		_, err := e.dec.ReadToken()
		e.wellFormed = errors.Is(err, io.EOF)
	}
	return &e.envelope
}

// leadsToRows reports whether `items` may look at this path.
func (e *envelopeReader) leadsToRows(path []string) bool {
	if e.program != "" {
		return len(path) == 0 || strings.Contains(e.program, path[len(path)-1])
	}
	return len(path) <= len(e.path) && slices.Equal(path, e.path[:len(path)])
}

// value reads the next value, which is at path.
func (e *envelopeReader) value(path []string) error {
	name := ""
	if len(path) > 0 {
		name = path[len(path)-1]
	}
	switch kind, rows := e.dec.PeekKind(), e.leadsToRows(path); {
	case len(e.fields) >= maxFields || len(path) > maxDepth:
		return e.dec.SkipValue()
	case kind == '[' && rows:
		return e.list(path)
	case len(path) == 1 && (name == "errors" || name == "error"):
		return e.errors(name == "errors" && kind == '[')
	case kind == '[' && (name == "links" || name == "link"):
		return e.links(path)
	case kind == '{' && (rows || holdsHints(name)):
		return e.object(path)
	case kind == '{' || kind == '[':
		e.others++
		return e.dec.SkipValue()
	}
	v, err := e.readSmall()
	e.fields = append(e.fields, field{path: path, value: v})
	return err
}

// readSmall decodes the next value. One above maxFieldSize is not kept, and reads as true.
func (e *envelopeReader) readSmall() (any, error) {
	raw, err := e.dec.ReadValue()
	if len(raw) > maxFieldSize {
		return true, err
	}
	v, _ := item.DecodeInput(raw)
	return v, err
}

func (e *envelopeReader) object(path []string) error {
	_, err := e.dec.ReadToken()
	for err == nil && e.dec.PeekKind() != '}' {
		var name jsontext.Token
		name, err = e.dec.ReadToken()
		if err == nil {
			err = e.value(append(slices.Clip(path), item.Shorten(name.String(), 200)))
		}
	}
	if err == nil {
		_, err = e.dec.ReadToken()
	}
	return err
}

func (e *envelopeReader) list(path []string) error {
	length := 0
	_, err := e.dec.ReadToken()
	for ; err == nil && e.dec.PeekKind() != ']'; length++ {
		err = e.dec.SkipValue()
	}
	if err == nil {
		_, err = e.dec.ReadToken()
	}
	e.hasList = true
	if e.hasPath && slices.Equal(path, e.path) {
		e.length = length
	}
	return err
}

func (e *envelopeReader) errors(isErrorsArray bool) error {
	v, err := e.readSmall()
	if list, isList := v.([]any); isList {
		v = nil
		if len(list) > 0 {
			v = list[0]
		}
	}
	if message, _ := sources.FieldAt(v, []string{"message"}); message != nil {
		v = message
	}
	text, isText := v.(string)
	if !isText && !blank(v) {
		text = item.Preview(v)
	}
	if isErrorsArray {
		e.firstError = item.Shorten(text, 300)
	} else if !slices.Contains([]string{"", "ok", "none", "success"}, strings.ToLower(text)) {
		e.otherError = item.Shorten(text, 300)
	}
	return err
}

// links notes the next link in a list such as [{"rel": "next", "href": "…"}].
func (e *envelopeReader) links(path []string) error {
	v, err := e.readSmall()
	list, _ := v.([]any)
	for _, entry := range list {
		link, _ := entry.(item.Object)
		for _, names := range [][2]string{{"rel", "href"}, {"relation", "url"}} {
			if link[names[0]] == "next" {
				expr := "'" + mapping.PathText(path) + "[] | select(." + names[0] + ` == "next").` + names[1] + "'"
				e.fields = append(e.fields, field{append(slices.Clip(path), "next"), link[names[1]], expr})
			}
		}
	}
	return err
}

// blank reports whether a value is one of the ways to write "none".
func blank(v any) bool {
	text, _ := item.Text(v)
	object, isObject := v.(item.Object)
	return v == nil || v == false || v == "" || text == "0" || text == "-1" || isObject && len(object) == 0
}
