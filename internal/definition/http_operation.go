package definition

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/template"
)

// An Operation is one kind of request to an HTTP destination. Checking the destination
// fills in its method, URL and format, and what it inherits of `body` and `record`.
type Operation struct {
	Method WriteMethod   `yaml:"method"`
	URL    string        `yaml:"url" secret:"url"`
	Format BodyFormat    `yaml:"format"`
	Body   *mapping.Expr `yaml:"body"`
	Record *mapping.Expr `yaml:"record"`
	Items  *mapping.Expr `yaml:"items" jq:"sent"`
}

// Fields lists the fields that the URL takes.
func (o *Operation) Fields() []string { return template.Parse(o.URL).Fields() }

func (o *Operation) check() error {
	if o.Method == http.MethodGet && o.Body != nil {
		return badKey("body", "cannot be sent with GET; set method to POST, or put the fields in url")
	}
	if o.URL == "" {
		return nil
	}
	return (&HTTP{URL: o.URL}).check()
}

// WriteMethod is the HTTP method of an operation.
type WriteMethod string

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *WriteMethod) UnmarshalText(text []byte) error {
	*m = WriteMethod(strings.ToUpper(string(text)))
	if !slices.Contains([]WriteMethod{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, *m) {
		return errors.New("it must be GET, POST, PUT, PATCH or DELETE")
	}
	return nil
}

// BodyFormat is how a request's body is encoded.
type BodyFormat string

// FormBody is a URL-encoded form. The default is json.
const FormBody BodyFormat = "form"

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *BodyFormat) UnmarshalText(text []byte) error {
	if *f = BodyFormat(text); *f != FormBody && *f != "json" {
		return errors.New("it must be json or form")
	}
	return nil
}

// Create makes a record, whose key the API may assign.
type Create struct {
	Operation
	IdempotencyHeader string `yaml:"idempotency_header"`
	// IdempotencyWindow is how long the API remembers a token.
	IdempotencyWindow time.Duration `yaml:"idempotency_window"`
	ThenUpdate        bool          `yaml:"then_update"`
}

func (c *Create) check() error {
	switch {
	case c.IdempotencyHeader != "" && !headerName.MatchString(c.IdempotencyHeader):
		return badKey("idempotency_header", "must be the name of a header, such as Idempotency-Key")
	case c.IdempotencyHeader == "" && c.IdempotencyWindow != 0:
		return badKey("idempotency_window", "does nothing without idempotency_header; set that too")
	}
	c.IdempotencyWindow = cmp.Or(c.IdempotencyWindow, 24*time.Hour)
	return c.Operation.check()
}

// Find looks for a record by its `match` fields.
type Find struct {
	Operation
	// Consistent says that a record can be found as soon as it is made.
	Consistent bool `yaml:"consistent"`
}

func (f *Find) check() error {
	if f.URL == "" {
		return errors.New(`needs "url": where to search, such as ${API}/contacts?email={email}`)
	}
	return f.Operation.check()
}

// Batch holds the operations that carry many records in one request.
type Batch struct {
	Size   int             `yaml:"size"`
	Read   *BatchOperation `yaml:"read"`
	Update *BatchOperation `yaml:"update"`
	Create *BatchOperation `yaml:"create"`
	Delete *BatchOperation `yaml:"delete"`
}

func (b *Batch) check() error {
	b.Size = cmp.Or(b.Size, 100)
	switch {
	case count(b.Read != nil, b.Update != nil, b.Create != nil, b.Delete != nil) == 0:
		return errors.New("needs at least one of read, update, create or delete")
	case b.Update != nil && b.Update.ListsKeys():
		return badKey("update", "cannot take {keys} in its url; the keys travel in the records of its body")
	case b.Create != nil && b.Create.ListsKeys():
		return badKey("create", "cannot take {keys} in its url; new records have none yet")
	}
	return nil
}

// A BatchOperation is an Operation whose body is made from an array of records.
type BatchOperation struct {
	Operation
	// Errors gives the entries of a reply that name a record which was refused.
	Errors *mapping.Expr `yaml:"errors"`
}

// ListsKeys reports whether the URL takes {keys}.
func (b *BatchOperation) ListsKeys() bool { return strings.Contains(b.URL, "{keys}") }

func (b *BatchOperation) check() error {
	switch {
	case b.URL == "":
		return errors.New(`needs "url": the address that takes many records at once`)
	case len(template.Parse(strings.ReplaceAll(b.URL, "{keys}", "")).Fields()) > 0:
		return badKey("url", "serves many records, so it cannot take the {field} of one; use {keys}, or put the field in body")
	case b.Method == http.MethodGet && !b.ListsKeys():
		return badKey("url", "needs {keys}, since a GET has no body to name the records")
	}
	return b.Operation.check()
}
