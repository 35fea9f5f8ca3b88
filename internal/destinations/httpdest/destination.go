// Package httpdest keeps each record at a URL: GET reads it, PUT writes it, DELETE removes it.
package httpdest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/template"
)

const ownedRemedy = "if nobody else writes these records, set `owned: true` on the destination, and nothing is read"

type destination struct {
	traits destinations.Traits
	url    template.Template
	owned  bool
	client *httpclient.Client
	spread *destinations.Spreader
	checks readBacks
}

// New builds a destination.
func New(d *definition.Destination, env destinations.Env) (destinations.Destination, error) {
	dest := &destination{
		url:    template.Parse(d.HTTP.URL),
		owned:  d.Owned,
		client: httpclient.New(d.HTTP.HTTP, d.Concurrency),
		spread: destinations.NewSpreader(env, d.Concurrency, d.Retries),
	}
	dest.checks.turn = make(chan struct{}, 1)
	dest.client.Permit = destinations.Permit
	dest.traits = destinations.Traits{
		Key:         dest.url.Fields(d.Key...),
		Address:     address(d.HTTP.URL),
		Concurrency: d.Concurrency,
		Linger:      d.HTTP.Timeout,
	}
	return dest, nil
}

var userInfo = regexp.MustCompile(`://[^/?]*@`)

// address leaves out credentials, which may change while the destination stays the same.
func address(raw string) string {
	base, query, _ := strings.Cut(userInfo.ReplaceAllString(raw, "://"), "?")
	params := slices.DeleteFunc(strings.Split(query, "&"), func(param string) bool {
		name, value, _ := strings.Cut(param, "=")
		return secret.IsName(name) && !strings.Contains(value, "{")
	})
	return strings.TrimSuffix(base+"?"+strings.Join(params, "&"), "?")
}

func (d *destination) Traits() destinations.Traits { return d.traits }

func (d *destination) Close() error {
	d.client.Close()
	return nil
}

func (d *destination) Canonical(_ context.Context, keys []item.Object) ([]destinations.Name, error) {
	names := make([]destinations.Name, len(keys))
	for i, key := range keys {
		var err error
		if names[i].Text, err = d.url.Tail(key, template.EscapeURL); err != nil {
			names[i].Failure = item.Fail(item.Mapping, "url: %v", err)
		}
	}
	return names, nil
}

func (d *destination) Read(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	return d.spread.All(ctx, "read", d.get, requests)
}

func (d *destination) Write(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	if d.owned {
		return d.spread.All(ctx, "write", d.put, requests)
	}
	return d.writeAndLearn(ctx, requests)
}

func (d *destination) Delete(ctx context.Context, requests []destinations.Request) ([]destinations.Result, error) {
	return d.spread.All(ctx, "delete", d.delete, requests)
}

func (d *destination) delete(ctx context.Context, r destinations.Request) (item.Object, error) {
	_, refusal := d.call(ctx, http.MethodDelete, r.Key, nil)
	if !gone(refusal) {
		return nil, classify(refusal)
	}
	if r.Current == nil {
		return nil, nil
	}
	// An API with no DELETE, or one that hides a missing permission, answers 404 too.
	if record, err := d.get(ctx, r); record == nil {
		return nil, err
	}
	return nil, item.Fail(item.Rejected, "%v, yet the record is still there", refusal)
}

func (d *destination) get(ctx context.Context, r destinations.Request) (item.Object, error) {
	reply, err := d.call(ctx, http.MethodGet, r.Key, nil)
	switch status := statusOf(err); {
	case gone(err):
		return nil, nil
	case status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented:
		return nil, fmt.Errorf("%w. Records are read first so that they can be restored; %s", err, ownedRemedy)
	case err != nil:
		return nil, classify(err)
	}
	v, err := item.Decode(reply)
	record, ok := v.(item.Object)
	if !ok {
		why := "is not a JSON object"
		if errors.Is(err, item.ErrTooLarge) || errors.Is(err, item.ErrTooDeep) {
			why = "is " + err.Error()
		}
		return nil, destinations.Denied{Failure: item.Fail(item.Rejected,
			"the reply to a GET of %s %s, so the record cannot be saved for undo; check url, or %s", item.Preview(r.Key), why, ownedRemedy)}
	}
	return record, nil
}

func (d *destination) put(ctx context.Context, r destinations.Request) (item.Object, error) {
	body, err := item.Encode(r.Merged())
	if err != nil {
		return nil, item.Fail(item.Mapping, "the record is %v", err)
	}
	reply, err := d.call(ctx, http.MethodPut, r.Key, body)
	if err != nil || d.owned {
		return nil, classify(err)
	}
	v, _ := item.Decode(reply)
	record, _ := v.(item.Object)
	return record, nil
}

func (d *destination) call(ctx context.Context, method string, key item.Object, body []byte) ([]byte, error) {
	tail, err := d.url.Tail(key, template.EscapeURL)
	if err != nil {
		return nil, item.Fail(item.Mapping, "url: %v", err)
	}
	resp, reply, err := d.client.Call(ctx, httpclient.Request{Method: method, URL: d.url.Prefix + tail, Body: body}, item.MaxSize+1) //nolint:bodyclose // Call closes it.
	if _, invalid := errors.AsType[url.EscapeError](err); invalid {
		return nil, fmt.Errorf("%w; write a %% in url as %%25", err)
	}
	if err == nil {
		err = d.client.Judge(resp, reply)
	}
	return reply, err
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*httpclient.StatusError](err); ok {
		return refusal.Status
	}
	return 0
}

func gone(err error) bool {
	return statusOf(err) == http.StatusNotFound || statusOf(err) == http.StatusGone
}

// classify decides whether a refusal is about one record or about all.
func classify(err error) error {
	if _, transient := errors.AsType[*destinations.Transient](err); transient {
		return err
	}
	switch statusOf(err) {
	case 0:
		return err
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return fmt.Errorf("the credentials are refused: %w; check auth and headers", err)
	case http.StatusForbidden:
		return destinations.Denied{Failure: item.Fail(item.Rejected, "%v", err)}
	}
	return item.Fail(item.Rejected, "%v", err)
}
