package httpdest

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/content"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/paging"
	"github.com/jetferry/jetferry/internal/template"
)

// An Operation is one kind of request to an HTTP destination. Checking the destination
// fills in its method, URL and format, and what it inherits of `body` and `record`.
type Operation struct {
	Method  string            `yaml:"method" enum:"GET POST PUT PATCH DELETE" default:"~GET to read or find, PUT to update, DELETE to delete, else POST" doc:"The method of the request."`
	URL     string            `yaml:"url" secret:"url" default:"~the destination's; for create, without its last </{field}>" doc:"The address, at the destination's host. Find, referrers and batch operations require it."`
	Format  BodyFormat        `yaml:"format" enum:"json form multipart raw" default:"~the destination's" doc:"How the request's body is encoded. A create or an update may upload <content> as <multipart> or <raw>."`
	Headers map[string]string `yaml:"headers" doc:"Headers for this operation, over those of the destination. Outside a batch they take <{field}>."`
	Body    *mapping.Expr     `yaml:"body" default:"~the destination's, for a single update or create" doc:"Gives the request's body from the record or key, or in a batch from the array of them."`
	Record  *mapping.Expr     `yaml:"record" default:"~the destination's" doc:"Turns a reply, or each of its entries, into a record."`
	Items   *mapping.Expr     `yaml:"items" jq:"sent" doc:"Gives the array of entries in a reply."`
}

// Fields lists the fields that the URL takes.
func (o *Operation) Fields() []string { return template.Parse(o.URL).Fields() }

// headerFields lists the fields that the headers take.
func (o *Operation) headerFields() []string { return fieldsOf(o.Headers) }

// takenFields lists the fields that the URL and the headers take.
func (o *Operation) takenFields() []string { return union(o.Fields(), o.headerFields()) }

// pathFields lists the fields that the URL takes before its query.
func (o *Operation) pathFields() []string {
	path, _, _ := strings.Cut(o.URL, "?")
	return template.Parse(path).Fields()
}

// uploads reports whether the format can carry a file.
func (o *Operation) uploads() bool { return o.Format == MultipartBody || o.Format == RawBody }

func (o *Operation) Check() error {
	if err := checkHeaders(o.Headers, o.Format); err != nil {
		return err
	}
	if o.Format == RawBody && o.Body != nil {
		return connector.BadSetting("body", "has no use with the format raw, where the file is the body; put its fields in url or headers")
	}
	o.Method = strings.ToUpper(o.Method)
	if o.Method == http.MethodGet && o.Body != nil {
		return connector.BadSetting("body", "cannot be sent with GET; set method to POST, or put the fields in url")
	}
	if o.URL == "" {
		return nil
	}
	return (&httpclient.Settings{URL: o.URL}).Check()
}

// BodyFormat is how a request's body is encoded.
type BodyFormat string

// The formats besides json, which is the default. FormBody is a URL-encoded form, and RawBody the bytes of a file.
const (
	FormBody      BodyFormat = "form"
	MultipartBody BodyFormat = "multipart"
	RawBody       BodyFormat = "raw"
)

// isForm reports whether fields travel as text under bracketed names.
func (f BodyFormat) isForm() bool { return f == FormBody || f == MultipartBody }

// Content is the file that a create or an update uploads.
type Content struct {
	content.Config
	Field string `yaml:"field" default:"file" doc:"The name of the multipart form's part that holds the file."`
	Name  string `yaml:"name" default:"~its name at the source" doc:"The file's name. It may take <{field}>."`
	Type  string `yaml:"type" default:"~the type at the source, else that of the name's extension" doc:"The file's media type. It may take <{field}>."`
}

// Await says how to wait for a write or a delete that the API answers with 202.
type Await struct {
	URL     string            `yaml:"url" secret:"url" default:"~the Location of the 202" doc:"Where the task's state is read, at the destination's host. Each <{field}> comes from the 202."`
	Headers map[string]string `yaml:"headers" doc:"Headers for each poll, over those of the destination. Each <{field}> comes from the 202."`
	Outcome *mapping.Expr     `yaml:"outcome" jq:"status,headers" required:"jq that judges a task, giving ok or retry, or raising its error" doc:"Judges a task: gives the string <ok>, gives <retry> while it runs, or raises its error."`
	Key     *mapping.Expr     `yaml:"key" jq:"status,headers" doc:"Gives the key that a create was assigned, from the 202 or else from the finished task. For a batch it gives an array of records with their keys and <match> fields."`
	Timeout time.Duration     `yaml:"timeout" default:"10m" doc:"The longest wait for a task. A later run waits for it again."`
}

func (a *Await) Check() error {
	return (&Operation{URL: a.URL, Headers: a.Headers}).Check()
}

// Create makes a record, whose key the API may assign.
type Create struct {
	Operation
	IdempotencyHeader string        `yaml:"idempotency_header" doc:"The header, such as Idempotency-Key, whose random token makes a create safe to repeat."`
	IdempotencyWindow time.Duration `yaml:"idempotency_window" default:"~<24h>" doc:"How long the API remembers a token. An older one is never sent again."`
	ThenUpdate        bool          `yaml:"then_update" doc:"Follows each create with an update, for fields that a create ignores."`
}

func (c *Create) Check() error {
	switch {
	case c.IdempotencyHeader != "" && !httpguts.ValidHeaderFieldName(c.IdempotencyHeader):
		return connector.BadSetting("idempotency_header", "must be the name of a header, such as Idempotency-Key")
	case c.IdempotencyHeader == "" && c.IdempotencyWindow != 0:
		return connector.BadSetting("idempotency_window", "does nothing without idempotency_header; set that too")
	}
	c.IdempotencyWindow = cmp.Or(c.IdempotencyWindow, 24*time.Hour)
	return c.Operation.Check()
}

// Find looks for a record by its `match` fields.
type Find struct {
	Operation
	// Body takes the place of Operation.Body, which has no $cursor.
	Body       *mapping.Expr    `yaml:"body" jq:"cursor" doc:"Gives the request's body from the <match> values."`
	Paginate   *paging.Settings `yaml:"paginate" default:"~follow the Link header, or a next link in the reply" doc:"How to ask for the next page."`
	MaxPages   int              `yaml:"max_pages" default:"100" doc:"The most pages of one search."`
	Consistent bool             `yaml:"consistent" doc:"Says that a record can be found as soon as it is made, so that finding none proves that there is none."`
	Exact      bool             `yaml:"exact" doc:"Says that the API stores the <match> values as they are sent, so that none is looked for in another spelling."`
}

func (f *Find) Check() error {
	if f.URL == "" {
		return errors.New(`needs "url": where to search, such as ${API}/contacts?email={email}`)
	}
	f.Operation.Body = f.Body
	return f.checkPaged(f.Paginate, f.MaxPages)
}

// List gives all records of a destination.
type List struct {
	Operation
	// Body takes the place of Operation.Body, which has no $cursor.
	Body     *mapping.Expr    `yaml:"body" jq:"cursor" doc:"Gives the request's body."`
	Paginate *paging.Settings `yaml:"paginate" default:"~follow the Link header, or a next link in the reply" doc:"How to ask for the next page."`
	MaxPages int              `yaml:"max_pages" default:"100000" doc:"The most pages of the list."`
}

func (l *List) Check() error {
	switch {
	case l.URL == "":
		return errors.New(`needs "url": where all records are listed, such as ${API}/contacts`)
	case len(l.takenFields()) > 0:
		return connector.BadSetting("url", "lists all records, so neither it nor its headers can take the {field} of one")
	}
	l.Operation.Body = l.Body
	return l.checkPaged(l.Paginate, l.MaxPages)
}

// checkPaged is Check for an operation that reads pages.
func (o *Operation) checkPaged(paginate *paging.Settings, maxPages int) error {
	inBody := o.Body != nil && slices.Contains(o.Body.VariablesRead(), "cursor")
	switch {
	case maxPages == 0:
		return connector.BadSetting("max_pages", "must be 1 or more")
	case paginate != nil && paginate.Type != paging.ByURL:
		return cmp.Or(paginate.SetDefaults(o.URL, inBody), o.Check())
	case inBody:
		return connector.BadSetting("body", "reads $cursor, which needs `paginate` of the type cursor, page or offset")
	}
	return o.Check()
}

// A Referrer lists the records that refer to one that is about to be deleted.
type Referrer struct{ Operation }

func (r *Referrer) Check() error {
	if r.URL == "" {
		return errors.New(`needs "url": where such records are listed, such as ${API}/comments?post={id}`)
	}
	return r.Operation.Check()
}

// Batch holds the operations that carry many records in one request.
type Batch struct {
	Size   int             `yaml:"size" default:"100" doc:"The most records in one request."`
	Atomic bool            `yaml:"atomic" doc:"Says that a batch of creates that is refused has made no record, so that it can be sent again in halves."`
	Read   *BatchOperation `yaml:"read" doc:"Reads many records. Its URL may take <{keys}>."`
	Update *BatchOperation `yaml:"update" doc:"Writes many records."`
	Create *BatchOperation `yaml:"create" doc:"Makes many records."`
	Delete *BatchOperation `yaml:"delete" doc:"Removes many records. Its URL may take <{keys}>."`
}

func (b *Batch) Check() error {
	b.Size = cmp.Or(b.Size, 100)
	switch {
	case cmp.Or(b.Read, b.Update, b.Create, b.Delete) == nil:
		return errors.New("needs at least one of read, update, create or delete")
	case b.Update != nil && b.Update.ListsKeys():
		return connector.BadSetting("update", "cannot take {keys} in its url; the keys travel in the records of its body")
	case b.Create != nil && b.Create.ListsKeys():
		return connector.BadSetting("create", "cannot take {keys} in its url; new records have none yet")
	}
	return nil
}

// A BatchOperation is an Operation whose body is made from an array of records.
type BatchOperation struct {
	Operation
	Errors *mapping.Expr `yaml:"errors" default:"~<.errors>" doc:"Gives the array of refused records in a reply, each with its key or <match> fields."`
}

// ListsKeys reports whether the URL takes {keys}.
func (b *BatchOperation) ListsKeys() bool { return strings.Contains(b.URL, "{keys}") }

func (b *BatchOperation) Check() error {
	switch {
	case b.URL == "":
		return errors.New(`needs "url": the address that takes many records at once`)
	case len(template.Parse(strings.ReplaceAll(b.URL, "{keys}", "")).Fields()) > 0:
		return connector.BadSetting("url", "serves many records, so it cannot take the {field} of one; use {keys}, or put the field in body")
	case len(b.headerFields()) > 0:
		return connector.BadSetting("headers", "serve many records, so they cannot take the {field} of one")
	case strings.EqualFold(b.Method, http.MethodGet) && !b.ListsKeys():
		return connector.BadSetting("url", "needs {keys}, since a GET has no body to name the records")
	}
	return b.Operation.Check()
}
