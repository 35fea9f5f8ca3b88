package httpdest

import (
	"context"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/paging"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/template"
)

// A task is a request that the API has answered with 202. Its JSON is the Result.Task, which the engine stores.
type task struct {
	// Fields is the JSON of what await's url and headers take from the 202.
	Fields json.RawMessage `json:"fields,omitzero"`
	// Path is the Location of the 202. Sealed is that Location encrypted, if it may hold a credential.
	Path   string `json:"path,omitzero"`
	Sealed []byte `json:"sealed,omitzero"`

	Creates bool `json:"creates,omitzero"`
	// Shared says that the request had several records.
	Shared bool `json:"shared,omitzero"`
	// Key is the JSON of the key that the 202 gave to a single create.
	Key json.RawMessage `json:"key,omitzero"`
}

// accepted reports whether the job's latest request has a task that is not known to be over.
func (j *job) accepted() bool { return j.result.Task != "" && j.result.Unfinished() }

// isTask reports whether a request ended in a 202 that `await` is for.
func (d *destination) isTask(x exchange) bool {
	return d.settings.Await != nil && x.result.Done && x.status == http.StatusAccepted
}

// noteTask gives the jobs of an update or a delete their task, if the reply is one.
func (d *destination) noteTask(jobs []*job, x exchange) {
	if !d.isTask(x) {
		return
	}
	encoded, failure := d.encodeTask(task{}, x.reply)
	endAll(jobs, connector.Result{Task: encoded, Failure: failure, Unsure: failure != nil})
}

func (d *destination) noteCreateTask(ctx context.Context, jobs []*job, p sentCreate) error {
	t := task{Creates: true, Shared: len(jobs) > 1}
	if key := d.keyAmong(jobs[0], d.keysInTask(p.reply), t); key != nil && !t.Shared {
		t.Key, _ = item.Encode(key) // It came from JSON.
	}
	encoded, failure := d.encodeTask(t, p.reply)
	if failure != nil {
		_, err := d.reconcile(ctx, jobs, createDoubt{cause: failure, reportedDone: true})
		return err
	}
	endAll(jobs, connector.Result{Task: encoded})
	return nil
}

// encodeTask adds to a task where the 202 says that it can be polled.
func (d *destination) encodeTask(t task, r reply) (string, *item.Failure) {
	settings := d.settings.Await
	var err error
	if names := template.Parse(settings.URL).Fields(fieldsOf(settings.Headers)...); len(names) > 0 {
		t.Fields, err = fieldsIn(r, names)
	}
	if err == nil && settings.URL == "" {
		t.Path, t.Sealed, err = d.locationOf(r)
	}
	if err == nil {
		_, err = d.pollRequest(t)
	}
	if err != nil {
		return "", item.Fail(item.Rejected, "the request was answered with 202, but its task cannot be polled: %v", err)
	}
	encoded, _ := json.Marshal(t) // Its parts are valid JSON.
	return string(encoded), nil
}

// fieldsIn picks fields from a reply. A name with dots may lead into nested objects.
func fieldsIn(r reply, names []string) ([]byte, error) {
	v, _ := r.decode()
	top, _ := v.(item.Object)
	fields := item.Object{}
	for _, name := range names {
		var nested path
		for step := range strings.SplitSeq(name, ".") {
			nested = nested.to(step)
		}
		fields[name] = top[name]
		if fields[name] == nil {
			fields[name] = valueAt(v, nested)
		}
		if fields[name] == nil {
			return nil, fmt.Errorf("the reply %s has no %s; check await.url", item.Preview(v), name)
		}
	}
	return item.Encode(fields)
}

// locationOf returns the Location of a 202 without its origin, in the clear or else encrypted.
func (d *destination) locationOf(r reply) (path string, sealed []byte, err error) {
	location := r.header.Get("Location")
	if location == "" {
		return "", nil, errors.New("the reply has no Location; set await.url")
	}
	at, err := paging.Pager{Address: r.url.String(), HasCredentials: true}.Follow(paging.Reply{URL: r.url}, location)
	if err != nil {
		return "", nil, errors.New("its Location is not at the destination's host, where the credentials go; set await.url")
	}
	u, err := url.Parse(at.URL)
	if err != nil {
		return "", nil, errors.Unwrap(err)
	}
	path = u.RequestURI()
	if u.RawQuery == "" && secret.Redact(path) == path {
		return path, nil, nil
	}
	aead, err := d.taskCipher()
	if err != nil {
		return "", nil, err
	}
	return "", aead.Seal(nil, nil, []byte(path), nil), nil
}

// newTaskCipher has a key that only those who know the destination's credentials can derive.
func newTaskCipher(h *Config) (cipher.AEAD, error) {
	credentials, err := json.Marshal([]any{h.URL, h.Headers, h.Auth})
	if err != nil {
		return nil, err
	}
	return secret.Cipher(credentials, "jetferry task")
}

// pollRequest builds the request for a task's state. It is always at the destination's origin.
func (d *destination) pollRequest(t task) (httpclient.Request, error) {
	settings := d.settings.Await
	v, _ := item.Decode(t.Fields)
	fields, _ := v.(item.Object)
	o := newOperation("await", &Operation{Method: http.MethodGet, URL: settings.URL, Headers: settings.Headers}, nil, 0)
	request, err := o.emptyRequest(fields)
	request.StaysAtOrigin = true
	if err != nil || t.Path == "" && t.Sealed == nil && settings.URL != "" {
		return request, err
	}
	if t.Sealed != nil {
		aead, err := d.taskCipher()
		if err != nil {
			return request, err
		}
		path, err := aead.Open(nil, nil, t.Sealed, nil)
		if err != nil {
			return request, errors.New("its address was stored under other credentials")
		}
		t.Path = string(path)
	}
	home, err := httpclient.ParseURL(d.url.Prefix)
	if err != nil || !strings.HasPrefix(t.Path, "/") {
		return request, errors.New("it was stored under other settings of await")
	}
	request.URL = home.Scheme + "://" + home.Host + t.Path
	return request, nil
}

// keysInTask runs `await.key`. It may not fit the 202, so an error means that the reply has no key.
func (d *destination) keysInTask(r reply) any {
	if d.settings.Await.Key == nil {
		return nil
	}
	v, _ := r.decode()
	given, _ := d.settings.Await.Key.One(v, r.status, httpclient.Headers(r.header))
	return given
}

// keyAmong picks a job's key from what `await.key` gave. The records of a batch are told apart by their match values.
func (d *destination) keyAmong(j *job, given any, t task) item.Object {
	list, isList := given.([]any)
	if !isList {
		list = []any{given}
	}
	if t.Shared {
		list = slices.DeleteFunc(slices.Clone(list), func(entry any) bool {
			record, _ := entry.(item.Object)
			return j.Match == nil || !hasValuesAs(folded, record, j.Match)
		})
	}
	if len(list) != 1 {
		return nil
	}
	return d.keyFrom(j, list[0])
}
