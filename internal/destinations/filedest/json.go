package filedest

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/jetferry/jetferry/internal/content"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/jsondoc"
	"github.com/jetferry/jetferry/internal/s3"
)

// jsonFiles is the Direct destination whose files hold the records themselves.
type jsonFiles struct {
	*files
	owned bool
}

func (j *jsonFiles) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return j.pool.All(ctx, "read", j.withFileName(func(ctx context.Context, name string, _ connector.Request) (item.Object, error) {
		doc, _, err := j.load(ctx, name)
		return doc.Record, err
	}), requests)
}

// load returns the zero document for a missing file.
func (j *jsonFiles) load(ctx context.Context, name string) (jsondoc.Document, content.File, error) {
	body, f, err := j.store.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return jsondoc.Document{}, content.File{}, nil
	} else if err != nil {
		return jsondoc.Document{}, f, err
	}
	defer func() { _ = body.Close() }()
	text, err := io.ReadAll(io.LimitReader(body, item.MaxSize+1))
	if err != nil {
		return jsondoc.Document{}, f, err
	}
	doc, err := jsondoc.Parse(text)
	if err != nil {
		return doc, f, connector.NotARecord("%q does not hold a JSON object (%v), so it was left alone; move it away or repair it", j.store.Show(name), err)
	}
	return doc, f, nil
}

func (j *jsonFiles) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return j.change(ctx, "write", requests, j.write)
}

func (j *jsonFiles) write(ctx context.Context, b batch, name string, request connector.Request) (_ item.Object, err error) {
	var old jsondoc.Document
	var like content.File
	// Current has the values, but only the file has the layout and the attributes.
	if request.Current != nil {
		old, like, err = j.load(ctx, name)
		if err != nil {
			return nil, err
		}
	}
	var text []byte
	if old.Record != nil {
		text, err = old.Edit(request.Record, request.Unset)
	} else {
		like.Headers = s3.Headers{ContentType: new("application/json")}
		text, err = item.Encode(request.Merged())
		text = append(text, '\n')
	}
	var stored jsondoc.Document
	if err == nil && !j.owned {
		stored, err = jsondoc.Parse(text)
	}
	if err != nil {
		return nil, item.Fail(item.Rejected, "%q cannot hold the record: %v", j.store.Show(name), err)
	}
	if err := b.put(ctx, name, text, like); err != nil {
		return nil, err
	}
	return stored.Record, nil
}

func (j *jsonFiles) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return j.change(ctx, "delete", requests, func(ctx context.Context, b batch, name string, _ connector.Request) (item.Object, error) {
		return nil, b.remove(ctx, name)
	})
}

// change reports no success until the whole batch is on disk.
func (j *jsonFiles) change(ctx context.Context, operation string, requests []connector.Request,
	do func(context.Context, batch, string, connector.Request) (item.Object, error),
) ([]connector.Result, error) {
	b := j.store.begin()
	defer b.end()
	results, err := j.pool.All(ctx, operation, j.withFileName(func(ctx context.Context, name string, request connector.Request) (item.Object, error) {
		return do(ctx, b, name, request)
	}), requests)
	if err := b.sync(); err != nil {
		for i := range results {
			results[i] = connector.Result{Unsure: true}
		}
		return results, err
	}
	return results, err
}
