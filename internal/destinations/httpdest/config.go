package httpdest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/template"
)

// Config keeps each record at a URL. Once it is checked, Read, Update, Delete and Batch are set.
type Config struct {
	httpclient.Settings
	Format  BodyFormat    `yaml:"format" enum:"json form" default:"~<json>" doc:"How request bodies are encoded."`
	Body    *mapping.Expr `yaml:"body" default:"~the record" doc:"Turns a record into the request of an update or a create."`
	Record  *mapping.Expr `yaml:"record" default:"~the reply" doc:"Turns a reply into a record. Null means that there is none."`
	IfMatch bool          `yaml:"if_match" default:"true" doc:"Sends the ETag of a read with the write that follows, so that an edit in between is noticed."`

	Read   *Operation `yaml:"read" default:"~GET of <url>" doc:"How a record is read."`
	Update *Operation `yaml:"update" default:"~PUT to <url>" doc:"How a record is written."`
	Delete *Operation `yaml:"delete" default:"~DELETE of <url>" doc:"How a record is removed."`
	Create *Create    `yaml:"create" doc:"How a record is made, where the API assigns the key fields that it lacks."`
	Find   *Find      `yaml:"find" doc:"How a record is looked for by its <match> fields. It also resolves a create whose reply was lost."`
	List   *List      `yaml:"list" doc:"How all records are listed, so that <jetferry compare> finds the extra ones."`
	Batch  *Batch     `yaml:"batch" doc:"Operations that carry many records in one request."`

	Content *Content `yaml:"content" doc:"The file that a create or an update with the format <multipart> or <raw> uploads."`
	Await   *Await   `yaml:"await" doc:"How to wait for a write or a delete that is answered with 202."`

	Referrers []*Referrer `yaml:"referrers" doc:"Look-ups for records that a delete would take with it. Finding any makes the delete a conflict."`
}

// Doc implements connector.Documented.
func (*Config) Doc() string { return "Keeps each record in an API." }

func (h *Config) fields() []string { return template.Parse(h.URL).Fields() }

func (h *Config) Check() error {
	if err := h.Settings.Check(); err != nil {
		return err
	}
	if len(h.fields()) == 0 {
		return connector.BadSetting("url", "must name one record; end it with its key, such as /{id}")
	}
	h.Read, h.Update, h.Delete = cmp.Or(h.Read, &Operation{}), cmp.Or(h.Update, &Operation{}), cmp.Or(h.Delete, &Operation{})
	h.Batch = cmp.Or(h.Batch, &Batch{})
	if h.Format == MultipartBody || h.Format == RawBody {
		return connector.BadSetting("format", "must be json or form; to upload, set the format under create or update")
	}
	if h.Await != nil && h.Await.URL != "" && !httpclient.SameOrigin(h.Await.URL, h.URL) {
		return connector.BadSetting("await", otherHost)
	}
	return cmp.Or(
		h.complete("read", h.Read, readMethod(h.Read)),
		h.complete("update", h.Update, http.MethodPut),
		h.complete("delete", h.Delete, http.MethodDelete),
		h.completeCreate(),
		h.completeList(),
		h.completeBatch(),
		h.completeReferrers(),
		h.checkContent(),
	)
}

const otherHost = "has a url at another host than the destination's, where its credentials are not sent; use one host for both"

// checkContent checks that a record is never made without its file.
func (h *Config) checkContent() error {
	// maker is the operation that makes new records.
	name, maker := "update", h.Update
	if h.Create != nil {
		name, maker = "create", &h.Create.Operation
	}
	switch {
	case h.Content == nil && (maker.Format == RawBody || h.Update.Format == RawBody):
		return errors.New("has the format raw, which needs `content`: the file to send, as in content: {file: {path: \"uploads/{+path}\"}}")
	case h.Content == nil:
	case !maker.uploads():
		return connector.BadSetting("content", "is sent with each new record, so set `format: multipart` or `format: raw` under %s", name)
	case h.Batch.Create != nil || h.Batch.Update != nil && h.Update.uploads():
		return connector.BadSetting("batch", "cannot carry the file of `content`; remove its create or update")
	}
	return nil
}

func (h *Config) completeReferrers() error {
	for _, r := range h.Referrers {
		// These are records of another kind, so the destination's `record` does not apply.
		record := r.Record
		if err := h.complete("referrers", &r.Operation, readMethod(&r.Operation)); err != nil {
			return err
		}
		r.Record = record
	}
	return nil
}

// readMethod is the default method of an operation that changes nothing.
func readMethod(o *Operation) string {
	if o.Body != nil {
		return http.MethodPost
	}
	return http.MethodGet
}

// complete fills in what an operation leaves out.
func (h *Config) complete(key string, o *Operation, method string) error {
	o.Method, o.URL = cmp.Or(o.Method, method), cmp.Or(o.URL, h.URL)
	o.Format, o.Record = cmp.Or(o.Format, h.Format), cmp.Or(o.Record, h.Record)
	writes := key == "create" || key == "update"
	if writes && o.Format != RawBody {
		o.Body = cmp.Or(o.Body, h.Body)
	}
	switch {
	case !httpclient.SameOrigin(o.URL, h.URL):
		return connector.BadSetting(key, otherHost)
	case o.uploads() && !writes:
		return connector.BadSetting(key, "cannot have the format %s, which is for a single create or update", o.Format)
	case o.Method == http.MethodGet && !slices.Contains([]string{"read", "find", "list", "referrers", "batch"}, key):
		return connector.BadSetting(key, "cannot use GET, which caches and proxies may repeat or answer themselves; use POST")
	case o.Method == http.MethodDelete && key != "delete" && key != "batch":
		return connector.BadSetting(key, "cannot use DELETE; leave method out, or use POST")
	}
	return nil
}

var lastSegment = regexp.MustCompile(`^([^?]*)/\{[^{}/]+\}(/?(?:\?[^{]*)?)$`)

func (h *Config) completeCreate() error {
	if h.Create == nil && h.Batch.Create != nil {
		h.Create = &Create{}
	}
	switch {
	case h.Create == nil && h.Find != nil:
		return connector.BadSetting("find", "is for an API that assigns keys; add create, or remove find")
	case h.Create == nil:
		return nil
	case h.Create.URL != "" || h.Create.Method == http.MethodPut || h.Batch.Create != nil:
	case lastSegment.MatchString(h.URL):
		h.Create.URL = lastSegment.ReplaceAllString(h.URL, "$1$2")
	default:
		return connector.BadSetting("create", `needs "url": where new records are sent`)
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(h.Headers)), slices.Collect(maps.Keys(h.Create.Headers))) {
		if strings.EqualFold(name, h.Create.IdempotencyHeader) {
			return connector.BadSetting("headers", "has %s, which would give every create the same token; remove it there", name)
		}
	}
	if err := h.complete("create", &h.Create.Operation, http.MethodPost); err != nil || h.Find == nil {
		return err
	}
	return h.complete("find", &h.Find.Operation, readMethod(&h.Find.Operation))
}

func (h *Config) completeList() error {
	if h.List == nil {
		return nil
	}
	return h.complete("list", &h.List.Operation, readMethod(&h.List.Operation))
}

func (h *Config) completeBatch() error {
	b := h.Batch
	for _, o := range []*BatchOperation{b.Read, b.Update, b.Create, b.Delete} {
		if o == nil {
			continue
		}
		method := http.MethodPost
		if o.ListsKeys() && o.Body == nil {
			method = http.MethodDelete
			if o == b.Read {
				method = http.MethodGet
			}
		}
		if err := h.complete("batch", &o.Operation, method); err != nil {
			return err
		}
		switch {
		case o.Method == http.MethodGet && o != b.Read, o.Method == http.MethodDelete && o != b.Delete:
			return connector.BadSetting("batch", "may use GET only to read and DELETE only to delete; use POST")
		case o.Body == nil && !o.ListsKeys() && o.Format == FormBody:
			return connector.BadSetting("batch", "needs a body in each operation, such as '{records: .}', since a form cannot be an array")
		case o.Body == nil && (o == b.Update && h.Update.Body != nil || o == b.Create && h.Create.Body != nil):
			return connector.BadSetting("batch", "needs a body of its own to update or create, such as '{inputs: map({id, properties: del(.id)})}'; it gets the array of records")
		}
	}
	return nil
}

// Describe implements connector.DestinationDescriber. It adds to `match` what find's URL and headers take.
func (h *Config) Describe(d connector.Options) (connector.DestinationInfo, error) {
	info := connector.DestinationInfo{
		DefaultKey: h.fields(), URL: h.URL, AssignsKeys: h.Create != nil, ChecksReferrers: len(h.Referrers) > 0,
		StoresTokens: h.UsesOAuth2() || h.Content != nil && h.Content.UsesOAuth2(),
		Uploads:      h.Content != nil, IgnoresCase: true, NamesExisting: h.Create != nil && h.Outcome != nil,
	}
	if !info.ChecksReferrers {
		info.Unplanned.Deletes = "whether the API deletes other records together with these (`referrers` can look for them)"
	}
	if h.Read == nil {
		// A variable is unset, so the settings were left unchecked.
		return info, nil
	}
	if h.Find != nil {
		d.Match = union(d.Match, h.Find.takenFields())
	}
	info.Match = d.Match
	return info, h.checkAgainst(d)
}

// checkAgainst checks the operations against the destination's key and match.
func (h *Config) checkAgainst(d connector.Options) error {
	key := template.Parse(h.URL).Fields(d.Key...)
	for i, o := range []*Operation{h.Read, h.Update, h.Delete} {
		name, fields := []string{"read", "update", "delete"}[i], o.Fields()
		for _, field := range fields {
			if !slices.Contains(key, field) {
				return connector.BadSetting("http", "has {%s} in the url of %s, where only the key (%s) is known; add it to `key`", field, name, strings.Join(key, ", "))
			}
		}
		// An update sends the key in its body, and a read with `items` picks the record from a list.
		needsKeyInURL := o.Body == nil && o != h.Update && (o != h.Read || o.Items == nil)
		for _, field := range h.fields() {
			if needsKeyInURL && !slices.Contains(o.takenFields(), field) {
				return connector.BadSetting("http", "has a %s that does not name one record; put {%s} in its url, or give it a body", name, field)
			}
		}
	}
	for _, field := range h.Read.headerFields() {
		if !slices.Contains(key, field) {
			return connector.BadSetting("http", "has {%s} in the headers of read, where only the key (%s) is known; add it to `key`", field, strings.Join(key, ", "))
		}
	}
	for _, r := range h.Referrers {
		if len(r.takenFields()) == 0 && r.Body == nil {
			return connector.BadSetting("http", "has an entry in referrers that does not name the record; put {%s} in its url, or give it a body", key[0])
		}
	}
	for _, o := range []*BatchOperation{h.Batch.Read, h.Batch.Delete} {
		if o != nil && o.ListsKeys() && len(key) > 1 {
			return connector.BadSetting("http", "has {keys} in a batch url, which needs a key of one field; send the keys in a body instead")
		}
	}
	switch {
	case h.Find != nil && len(d.Match) == 0:
		return connector.BadSetting("http", "has a find with nothing to look for; set `match`, or put a {field} in its url")
	case len(d.Match) > 0 && h.Create == nil:
		return connector.BadSetting("match", "is for destinations that assign keys; add create and find under http, or use key")
	case len(d.Match) > 0 && h.Find == nil && (!d.Owned || h.Batch.Create == nil):
		return connector.BadSetting("match", "needs a way to look for the record; add find under http. Only an `owned` batch.create can do without")
	}
	return nil
}

// Probe implements connector.Prober. An `owned` API is never read, so only its port and its TLS can be tried.
func (h *Config) Probe(ctx context.Context, options connector.Options) (connector.Probed, error) {
	if !options.Owned {
		return connector.Probed{}, nil
	}
	if err := dial(ctx, h.URL); err != nil {
		return connector.Probed{}, fmt.Errorf("%w; check url, and that the server is up", err)
	}
	const message = "its port is open, but an `owned` API is never read, so its path and credentials were not tried"
	return connector.Probed{Message: message, Partial: true}, httpclient.TryTLS(ctx, h.Settings, h.URL)
}

// dial opens and closes a connection to the server of a URL, or to the proxy before it.
func dial(ctx context.Context, address string) error {
	u, err := url.Parse(template.Parse(address).Prefix)
	if err != nil {
		return err
	}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u})
	if err != nil {
		return err
	}
	u = cmp.Or(proxy, u)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err != nil {
		return err
	}
	return conn.Close()
}
