// Package httpdest keeps each record at a URL. By default GET reads it, PUT writes it and DELETE
// removes it; a definition may reshape each of these, let the API assign keys, and send batches.
//
// Start with job.go, then Read, Write and Delete in the files of those names. Most of the rest keeps
// a create from being applied twice: after an unclear reply it is sent again only under an idempotency
// token (send_create.go), or once a search has shown that it made nothing (reconcile.go).
// upload.go sends the file of `content`, and await.go waits for a request that was answered with 202.
package httpdest

import (
	"context"
	"crypto/cipher"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/content"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/template"
)

type destination struct {
	settings *Config
	traits   connector.Traits
	url      template.Template
	match    []string
	// matchText gives the text by which match values are compared.
	matchText  func(any) string
	ignoreCase bool
	roles      fieldRoles
	owned      bool
	retries    int
	client     *httpclient.Client
	pool       *connector.Pool
	retried    func()
	wait       func(context.Context) error

	// Each operation is the batch form, if the definition has one. creator and finder may be nil.
	reader, updater, deleter, creator, finder *operation
	// putter is the PUT for a record that a PATCH did not find. It may be nil.
	putter    *operation
	referrers []*operation

	// These are nil without `content`.
	fetcher     content.Fetcher
	contentPool *connector.Pool

	location   func() locationParser
	taskCipher func() (cipher.AEAD, error)

	// These hold what this process has learnt about the API.
	tags          etags
	noneMatch     noneMatch
	normalization normalization
	echoes        echoStats
	keys          keyState
	fatal         fatalError
	// visible says that a read has returned a record. Until then writes hold blindWrite, and so go one at a time:
	// if reads cannot see records, nothing is being saved for undo, and no more may be overwritten.
	visible    atomic.Bool
	blindWrite chan struct{}
	// slowTasks says that the task of such a write took too long to hold up the others.
	slowTasks atomic.Bool
}

// New builds a destination.
func New(config Config, env connector.Env) (connector.Destination, error) {
	h := &config
	d := &destination{
		settings: h, url: template.Parse(h.URL), match: env.Match, owned: env.Owned, retries: env.Retries, retried: env.Retried, wait: env.Wait,
		client:  httpclient.New(h.Settings, env.Concurrency),
		pool:    connector.NewPool(env),
		reader:  newOperation("read", h.Read, h.Batch.Read, h.Batch.Size),
		updater: newOperation("update", h.Update, h.Batch.Update, h.Batch.Size),
		deleter: newOperation("delete", h.Delete, h.Batch.Delete, h.Batch.Size),
	}
	d.blindWrite, d.keys.lock = make(chan struct{}, 1), make(chan struct{}, 1)
	d.location = sync.OnceValue(func() locationParser { return newLocationParser(d.url) })
	d.taskCipher = sync.OnceValues(func() (cipher.AEAD, error) { return newTaskCipher(h) })
	d.client.Permit = connector.Permit
	d.matchText, d.ignoreCase = text, env.IgnoreCase
	if env.IgnoreCase {
		d.matchText = lowered
	}
	var locating []string
	if h.Content != nil {
		fetcher, err := content.New(&h.Content.Config, env.Options)
		if err != nil {
			return nil, err
		}
		d.fetcher, d.contentPool, locating = fetcher, newContentPool(h.Content, env), fetcher.Fields()
	}
	key := d.url.Fields(env.Key...)
	d.roles = newRoles(h, key, d.match, locating)
	if h.Create != nil {
		d.creator = newOperation("create", &h.Create.Operation, h.Batch.Create, h.Batch.Size)
	} else if h.Update.Method == http.MethodPatch {
		put := *h.Update
		put.Method = http.MethodPut
		d.putter = newOperation("update", &put, nil, 0)
	}
	if h.Find != nil {
		d.finder = newOperation("find", &h.Find.Operation, nil, 0)
		d.normalization.exact = h.Find.Exact
	}
	for _, r := range h.Referrers {
		d.referrers = append(d.referrers, newOperation("referrers", &r.Operation, nil, 0))
	}
	d.traits = connector.Traits{
		Key:          key,
		Address:      address(h.URL),
		Concurrency:  env.Concurrency,
		WriteTimeout: h.Timeout,
		AssignsKeys:  d.creator != nil,
		Traceable:    d.replaysAlone() || h.Find != nil && h.Find.Consistent && d.whyUnfindable(&job{}) == "",
		ThenUpdates:  h.Create != nil && (h.Create.ThenUpdate || h.Create.Format == RawBody),
		OnlySearches: h.Create != nil && h.Create.IdempotencyHeader == "",
		Fetches:      d.fetcher != nil,
		Uploads:      d.fetcher != nil,
		FixedContent: d.fetcher != nil && !h.Update.uploads(),
		Unread:       d.roles.unread,
		Scopes:       d.roles.scopes,
	}
	// In a batch read, a 404 means "absent" only if `outcome` says so.
	d.traits.NeedsWitness = !d.reader.batched || h.Outcome != nil || d.finder != nil
	if d.updater.batched || d.creator != nil && d.creator.batched {
		d.traits.Group = h.Batch.Size
	}
	var err error
	d.traits.WriteFormat, err = withVars(d.writeFormat(), env.Vars)
	if err != nil {
		return nil, err
	}
	d.traits.View, err = withVars(d.view(), env.Vars)
	return d, err
}

// address returns a URL without credentials, which may change while the destination stays the same.
func address(raw string) string {
	base, query, _ := strings.Cut(secret.WithoutUsers(raw), "?")
	params := slices.DeleteFunc(strings.Split(query, "&"), func(param string) bool {
		name, value, _ := strings.Cut(param, "=")
		return secret.IsName(name) && !strings.Contains(value, "{")
	})
	return strings.TrimSuffix(base+"?"+strings.Join(params, "&"), "?")
}

// writeFormat describes how records are sent. It is empty for a plain PUT. It holds neither
// the host nor credentials, so that a new host or token does not cause every record to be written again.
func (d *destination) writeFormat() string {
	var format strings.Builder
	describe := func(o *operation) {
		fmt.Fprintf(&format, "%s %s %q form=%t\n", o.name, o.Method, d.route(o), o.Format == FormBody)
		if fields := o.headerFields(); o.uploads() || fields != nil {
			fmt.Fprintln(&format, o.Format, fields)
		}
		if o.Body != nil {
			fmt.Fprintln(&format, o.Body.Meaning())
		}
	}
	o := d.updater
	plainPut := o.Method == http.MethodPut && o.URL == d.settings.URL && o.Body == nil && o.Format != FormBody && !o.uploads() && o.headerFields() == nil
	if !plainPut {
		describe(o)
		fmt.Fprintln(&format, d.replaces())
	}
	if c := d.settings.Create; c != nil {
		describe(d.creator)
		fmt.Fprintln(&format, c.ThenUpdate, strings.ToLower(c.IdempotencyHeader))
	}
	return format.String()
}

// view describes how records are read. It is empty for a plain GET.
func (d *destination) view() string {
	var parts []string
	if d.reader.Record != nil {
		parts = append(parts, d.reader.Record.Meaning())
	}
	if route := d.route(d.reader); route != "" {
		parts = append(parts, "# url "+route)
	}
	if d.reader.Body != nil {
		parts = append(parts, "# body "+d.reader.Body.String())
	}
	if d.reader.Items != nil {
		parts = append(parts, "# items "+d.reader.Items.String())
	}
	return strings.Join(parts, "\n")
}

// route returns the path and query of an operation, without credentials. It is empty at the destination's own URL.
func (d *destination) route(o *operation) string {
	if o.URL == d.settings.URL {
		return ""
	}
	return routeOf(o.URL)
}

func routeOf(url string) string {
	_, rest, _ := strings.Cut(address(url), "://")
	_, rest, _ = strings.Cut(rest, "/")
	return rest
}

// withVars makes a description change with the variables, if its expressions use them.
func withVars(description string, vars item.Object) (string, error) {
	if !strings.Contains(description, "$vars") {
		return description, nil
	}
	digest, err := item.HashOf(vars)
	return description + digest.String(), err
}

func (d *destination) Traits() connector.Traits { return d.traits }

func (d *destination) Close() error {
	d.client.Close()
	if d.fetcher != nil {
		d.fetcher.Close()
	}
	return nil
}

func (d *destination) Canonical(_ context.Context, keys []item.Object) ([]connector.Name, error) {
	names := make([]connector.Name, len(keys))
	for i, values := range keys {
		names[i] = d.canonical(values)
	}
	return names, nil
}

// canonical names a record by its match values, if that is what values are, and otherwise by its URL.
func (d *destination) canonical(values item.Object) connector.Name {
	isMatch := len(values) == len(d.match) && pick(values, d.match) != nil
	if !isMatch {
		tail, err := d.url.Tail(values, template.EscapeURL)
		if err != nil {
			return connector.Name{Failure: item.Fail(item.Mapping, "url: %v", err)}
		}
		return connector.Name{Text: tail}
	}
	name := connector.Name{Text: joinFieldsWith(d.matchText, values, d.match)}
	if d.finder == nil {
		return name
	}
	if _, err := d.finder.url.Tail(values, template.EscapeURL); err != nil {
		name.Failure = item.Fail(item.Mapping, "find.url: %v; map it to null if the record has none", err)
	}
	return name
}
