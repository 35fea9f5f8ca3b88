package httpdest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/template"
)

// An operation turns records into one kind of request, and its replies into records.
type operation struct {
	Operation
	// name is the operation's place in the definition.
	name    string
	url     template.Template
	batched bool
	// size is the most records in one request.
	size   int
	errors *mapping.Expr
}

func newOperation(name string, single *Operation, batch *BatchOperation, size int) *operation {
	if batch == nil {
		return &operation{Operation: *single, name: name, url: template.Parse(single.URL), size: 1}
	}
	return &operation{Operation: batch.Operation, name: "batch." + name, batched: true, size: size, errors: batch.Errors}
}

// request builds a request about one record. The URL and the headers take their fields from fields, and `body` gets input.
// Without `body` it sends plain, if that is not nil.
func (o *operation) request(fields, input, plain item.Object) (httpclient.Request, error) {
	r, err := o.emptyRequest(fields)
	switch {
	case err != nil:
	case o.Body != nil:
		err = o.encode(&r, input)
	case plain != nil:
		err = o.encode(&r, plain)
	}
	return r, err
}

// emptyRequest builds a request with no body, with these fields in its URL and its headers.
func (o *operation) emptyRequest(fields item.Object) (httpclient.Request, error) {
	tail, err := o.url.Tail(fields, template.EscapeURL)
	if err != nil {
		return httpclient.Request{}, item.Fail(item.Mapping, "url: %v", err)
	}
	own, err := fillHeaders(o.name, o.Headers, fields)
	return httpclient.Request{Method: o.Method, URL: o.url.Prefix + tail, Own: own}, err
}

// batchRequest builds a request about many records. If the URL has {keys}, field is the name of the key.
func (o *operation) batchRequest(records []any, field string) (httpclient.Request, error) {
	own, err := fillHeaders(o.name, o.Headers, nil)
	r := httpclient.Request{Method: o.Method, URL: o.URL, Own: own}
	if err != nil {
		return r, err
	}
	if strings.Contains(o.URL, "{keys}") {
		keys, one := make([]string, len(records)), template.Parse("{key}")
		for i, record := range records {
			key, err := one.Tail(item.Object{"key": record.(item.Object)[field]}, template.EscapeURL)
			if err != nil {
				return r, item.Fail(item.Mapping, "%s.url: %v", o.name, err)
			}
			// A server decodes the list before it splits it, so no escape would keep the key whole.
			if strings.Contains(key, "%2C") {
				return r, item.Fail(item.Mapping, "%s.url: the key %s has a comma, so {keys} cannot list it; send the keys in a body", o.name, item.Preview(record))
			}
			keys[i] = key
		}
		r.URL = strings.ReplaceAll(o.URL, "{keys}", strings.Join(keys, ","))
		if o.Body == nil {
			return r, nil
		}
	}
	err = o.encode(&r, records)
	return r, err
}

// bodyOf returns the value that a request carries for a record, or for an array of them.
func (o *operation) bodyOf(input any, variables ...any) (any, error) {
	if o.Body == nil {
		return input, nil
	}
	value, err := o.Body.One(input, variables...)
	if err != nil {
		return nil, item.Fail(item.Mapping, "%s.body: %v", o.name, err)
	}
	return value, nil
}

func (o *operation) encode(r *httpclient.Request, input any) error {
	value, err := o.bodyOf(input)
	if err != nil {
		return err
	}
	return o.setBody(r, value)
}

func (o *operation) setBody(r *httpclient.Request, value any) (err error) {
	if o.Format == FormBody {
		setHeader(r, "Content-Type", "application/x-www-form-urlencoded")
		r.Body, err = encodeForm(value)
	} else {
		r.Body, err = item.Encode(value)
	}
	if err != nil {
		return item.Fail(item.Mapping, "the record is %v", err)
	}
	return nil
}

func setHeader(r *httpclient.Request, name, value string) {
	if r.Header == nil {
		r.Header = http.Header{}
	}
	r.Header[name] = []string{value}
}

// A reply is an answer that arrived whole. Its zero value stands for none.
type reply struct {
	status int
	header http.Header
	body   []byte
	// url is the one that gave it, after any redirects.
	url *url.URL
}

// call makes a request. A reply that refuses it comes with an error.
func (d *destination) call(ctx context.Context, r httpclient.Request) (reply, error) {
	return d.callAndJudge(ctx, r, d.client.Evaluate)
}

func (d *destination) callAndJudge(ctx context.Context, r httpclient.Request, judge func(*http.Response, []byte) error) (reply, error) {
	resp, body, err := d.client.Call(ctx, r, item.MaxSize+1) //nolint:bodyclose // Call closes it.
	if _, invalid := errors.AsType[url.EscapeError](err); invalid {
		return reply{}, fmt.Errorf("%w; write a %% in url as %%25", err)
	}
	if err != nil {
		return reply{}, err
	}
	return reply{resp.StatusCode, resp.Header, body, resp.Request.URL}, judge(resp, body)
}

// decode returns the reply's JSON. Its error continues "the reply …".
func (r reply) decode() (any, error) {
	v, err := item.DecodeInput(r.body)
	switch {
	case errors.Is(err, item.ErrTooLarge) || errors.Is(err, item.ErrTooDeep) || errors.Is(err, item.ErrTooMany):
		return nil, fmt.Errorf("is %w", err)
	case err != nil:
		return nil, errors.New("is not a JSON object")
	}
	return v, nil
}

// entries returns the parts of a reply that each stand for a record. Its error continues "the reply …".
func (o *operation) entries(v any, sent []any) ([]any, error) {
	if o.Items != nil {
		var err error
		v, err = o.Items.One(v, sent)
		if err != nil {
			return nil, fmt.Errorf("does not fit %s.items: %w", o.name, err)
		}
	}
	list, ok := v.([]any)
	switch {
	case ok:
		return list, nil
	case o.Items != nil:
		return nil, fmt.Errorf("has %s at %s.items, not an array", item.Preview(v), o.name)
	}
	return nil, fmt.Errorf("is not an array, and %s.items does not say where its records are", o.name)
}

// recordOf applies `record`, and returns nil if that gives null or nothing. Its error continues "the reply …".
func (o *operation) recordOf(v any) (item.Object, error) {
	if o.Record != nil {
		values, err := o.Record.All(v)
		switch {
		case err != nil:
			return nil, fmt.Errorf("does not fit `record`: %w", err)
		case len(values) > 1:
			return nil, errors.New("gives several values under `record`")
		case len(values) == 0 || values[0] == nil:
			return nil, nil
		}
		v = values[0]
	}
	record, ok := v.(item.Object)
	if !ok {
		return nil, errors.New("is not a JSON object")
	}
	return record, nil
}

// An entry is a part of a reply, and the record that `record` makes of it, which may be nil.
type entry struct {
	raw    any
	record item.Object
}

// records returns the entries in the reply to a request that is not a batch. Without `items` the reply
// is one entry, or if listing is set may be an array of them. Its error continues "the reply …".
func (o *operation) records(r reply, listing bool, sent []any) ([]entry, error) {
	v, err := r.decode()
	if err != nil {
		return nil, err
	}
	parts := []any{v}
	if _, array := v.([]any); o.Items != nil || array && listing {
		parts, err = o.entries(v, sent)
		if err != nil {
			return nil, err
		}
	}
	entries := make([]entry, len(parts))
	for i, raw := range parts {
		record, err := o.recordOf(raw)
		if err != nil {
			return nil, err
		}
		entries[i] = entry{raw, record}
	}
	return entries, nil
}

func recordsOf(entries []entry) (records []item.Object) {
	for _, e := range entries {
		if e.record != nil {
			records = append(records, e.record)
		}
	}
	return records
}

// echo returns the record in the reply to a write, if there is exactly one.
func (o *operation) echo(r reply) item.Object {
	entries, _ := o.records(r, true, nil)
	if records := recordsOf(entries); len(records) == 1 {
		return records[0]
	}
	return nil
}
