package httpdest

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"
	"unicode"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/content"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/template"
)

// A file is the bytes of `content`, fetched whole into a temporary file. So a request knows
// its length, each attempt sends the same bytes, and a download that was cut off is never sent.
type file struct {
	spooled spool.File
	sum     content.Sum
	stamp   string
	// field is the name of its part in a multipart form.
	field, name, mediaType string
}

func (f *file) reader() io.Reader { return io.NewSectionReader(f.spooled, 0, f.sum.Size) }

// newContentPool returns the pool for fetches. Those from a folder or a bucket do not count against the API's rate.
func newContentPool(c *Content, env connector.Env) *connector.Pool {
	if c.File != nil {
		env.Wait = func(ctx context.Context) error { return ctx.Err() }
	}
	return connector.NewPool(env)
}

// Recheck implements connector.Rechecker.
func (d *destination) Recheck(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return runJobs(requests, func(jobs []*job) error { return d.inGroups(ctx, jobs, 1, d.recheck) })
}

func (d *destination) recheck(ctx context.Context, jobs []*job) error {
	j := jobs[0]
	d.prepare(j)
	now, known := d.receiptOf(j), j.kept.Bytes
	if now.Place != j.kept.Place {
		// Two files may have the same stamp.
		known = content.WithoutStamp(known)
	}
	var found content.Checked
	result, err := d.tryContent(ctx, "recheck", j, func(name string) (err error) {
		found, err = content.Recheck(ctx, d.fetcher, j.values, name, known, false)
		return err
	})
	j.end(result)
	if !j.ok() {
		return err
	}
	replaced := d.replaced(j)
	j.result.Stale = found.Stale || slices.ContainsFunc(replaced, d.needsUpload)
	if !j.result.Stale || !d.traits.FixedContent {
		// The record stays, and has the old values until an update shows otherwise.
		for _, name := range replaced {
			now.Fields[name] = j.kept.Fields[name]
		}
	}
	now.Bytes = found.Receipt
	j.result.Receipt = now.encode()
	return nil
}

// needsUpload reports whether a new value of a field that the create took arrives only if the file is sent again.
func (d *destination) needsUpload(name string) bool {
	if !d.traits.FixedContent {
		return slices.Contains(d.carriedRaw(d.updater), name) && !slices.Contains(d.traits.Key, name)
	}
	return slices.Contains(d.roles.apart, name) || slices.Contains(d.creator.pathFields(), name)
}

// tryContent asks the source of a job's file, with retries. attempt gets the file's name, if the definition gives one.
func (d *destination) tryContent(ctx context.Context, operation string, j *job, attempt func(name string) error) (connector.Result, error) {
	// This changes nothing, so attempt may use a context whose end cuts a long download short.
	result, err := d.contentPool.One(ctx, operation, func(context.Context, connector.Request) (item.Object, error) {
		name, err := fillOptional("name", d.settings.Content.Name, j.values)
		if err != nil {
			return nil, err
		}
		return nil, content.Classify(attempt(name))
	}, j.Request)
	result.Unsure, result.Interrupted = false, false
	return result, err
}

// fillOptional fills a setting of `content`. It returns "" if a field is null, which leaves the default.
func fillOptional(setting, pattern string, values item.Object) (string, error) {
	if slices.ContainsFunc(template.Parse(pattern).Fields(), func(name string) bool { return text(values[name]) == "" }) {
		return "", nil
	}
	filled, err := template.FillHeader(pattern, values)
	if err != nil {
		return "", item.Fail(item.Mapping, "content.%s: %v", setting, err)
	}
	return filled, nil
}

// sendsFile reports whether an update carries the bytes. It must if it replaces the whole record, or may make it.
func (d *destination) sendsFile(j *job) bool {
	if d.fetcher == nil || !d.updater.uploads() {
		return false
	}
	return j.Upload || d.updater.Format == RawBody || d.replaces() || d.creator == nil && j.Current == nil && (j.Restore || !d.owned)
}

// withFile runs send while a job holds its file. If that cannot be had, it ends the job and sends nothing.
func (d *destination) withFile(ctx context.Context, j *job, send func() error) error {
	if d.fetcher == nil || j.file != nil {
		return send()
	}
	var f *file
	result, err := d.tryContent(ctx, "fetch", j, func(name string) (err error) {
		f, err = d.fetch(ctx, j.values, name)
		return err
	})
	if f != nil {
		defer f.spooled.Close()
	}
	if j.Restore && (result.Failure != nil || result.Done && !f.sum.Matches(j.kept.Bytes)) {
		result = connector.Result{Failure: cannotRestore(result.Failure)}
	}
	if !result.Done {
		j.end(result)
		return err
	}
	j.file, j.uploaded = f, f.sum.Receipt(f.stamp)
	defer func() { j.file = nil }()
	return send()
}

func cannotRestore(cause *item.Failure) *item.Failure {
	cause = cmp.Or(cause, item.Fail(item.Rejected, "the bytes at its source are not known to be those that were sent"))
	return item.Fail(cause.Category, "the record cannot be put back without its file, of which there is no saved copy: %s; "+
		"put the file back at its source, or give the record up with `jetferry forget`", cause.Message)
}

func (d *destination) fetch(ctx context.Context, values item.Object, name string) (*file, error) {
	settings := d.settings.Content
	mediaType, err := fillOptional("type", settings.Type, values)
	if err != nil {
		return nil, err
	}
	found, err := d.fetcher.Fetch(ctx, values, name, "")
	if err != nil {
		return nil, err
	}
	defer func() { _ = found.Close() }()
	f := &file{stamp: found.Stamp, field: settings.Field, name: cmp.Or(name, found.Name)}
	f.mediaType = cmp.Or(mediaType, found.TypeAs(f.name), "application/octet-stream")
	if strings.ContainsFunc(f.name, unicode.IsControl) {
		return nil, item.Fail(item.Rejected, "content: the file's name %s holds a control character; set content.name", item.Preview(f.name))
	}
	f.spooled, err = spool.New()
	if err != nil {
		return nil, err
	}
	f.sum, err = content.CopyAndSum(ctx, f.spooled, found)
	if err != nil {
		f.spooled.Close()
		return nil, err
	}
	return f, nil
}

// setWriteBody gives a single create or update its body. f may be nil.
func (o *operation) setWriteBody(r *httpclient.Request, value any, f *file) error {
	switch o.Format {
	case MultipartBody:
		return setMultipart(r, value, f)
	case RawBody:
		disposition, err := template.FillHeader(`attachment; filename="{name}"`, item.Object{"name": f.name})
		setOwnHeader(r, "Content-Disposition", withEncodedName(disposition))
		setOwnHeader(r, "Content-Type", f.mediaType)
		r.Upload = &httpclient.Upload{Size: f.sum.Size, Open: f.reader}
		return err
	}
	return o.setBody(r, value)
}

// setMultipart sends each field as a part, and then the file, as S3 and others require.
func setMultipart(r *httpclient.Request, value any, f *file) error {
	form, err := formOf(value)
	if err != nil {
		return item.Fail(item.Mapping, "the record is %v", err)
	}
	var sum content.Sum
	if f != nil {
		sum = f.sum
		form.Del(f.field)
	}
	// Writes to a buffer do not fail.
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	// A hash of all that is sent cannot be part of it, and makes a repeat under a token the same request.
	_ = parts.SetBoundary(item.HashText(sum.SHA256 + form.Encode()).String())
	for _, name := range slices.Sorted(maps.Keys(form)) {
		_ = parts.WriteField(name, form.Get(name))
	}
	setOwnHeader(r, "Content-Type", parts.FormDataContentType())
	if f != nil {
		_, _ = parts.CreatePart(textproto.MIMEHeader{"Content-Disposition": {multipart.FileContentDisposition(f.field, f.name)}, "Content-Type": {f.mediaType}})
	}
	fileStart := body.Len()
	_ = parts.Close()
	if f == nil {
		r.Body = body.Bytes()
		return nil
	}
	r.Upload = &httpclient.Upload{Size: int64(body.Len()) + sum.Size, Open: func() io.Reader {
		return io.MultiReader(bytes.NewReader(body.Bytes()[:fileStart]), f.reader(), bytes.NewReader(body.Bytes()[fileStart:]))
	}}
	return nil
}
