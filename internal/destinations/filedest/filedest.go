// Package filedest keeps each record in a file, on disk or in S3: as JSON, or as the
// bytes that its `content` names.
//
// Start with New. jsonFiles (json.go) and contentFiles (content.go, transaction.go) are the two
// destinations. Both work through the store interface (store.go), which local*.go and s3.go implement.
package filedest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
	"github.com/jetferry/jetferry/internal/template"
)

// files holds what jsonFiles and contentFiles share.
type files struct {
	layout
	traits connector.Traits
	pool   *connector.Pool
}

// New builds a destination. It does no I/O.
func New(config Config, env connector.Env) (connector.Destination, error) {
	p, err := newLayout(env.Options, config.FilePath, false)
	if err != nil {
		return nil, err
	}
	f := &files{
		layout: p,
		pool:   connector.NewPool(env),
		traits: connector.Traits{Key: p.pattern.Fields(env.Key...), Address: p.address, WriteFormat: "json", Concurrency: env.Concurrency, Literal: true},
	}
	if s3.IsURL(config.Path) {
		f.traits.WriteTimeout = config.Timeout
	}
	if config.Content == nil {
		return &jsonFiles{f, env.Owned}, nil
	}
	from, err := newFetcher(config.Content, env.Options)
	if err != nil {
		return nil, err
	}
	f.traits.ReplacesRecord, f.traits.Fetches, f.traits.WriteFormat = true, true, "content "+from.describe()
	return &contentFiles{f, from}, nil
}

// A layout is a path split into its fixed folder, which is the store, and the pattern of the names below it.
type layout struct {
	store   store
	pattern template.Template
	address string
	// private is the folder for what this destination stages and saves.
	private string
}

// newLayout parses a path. source says that it is the folder of `content`, which is only read.
func newLayout(d connector.Options, settings FilePath, source bool) (layout, error) {
	path := filepath.ToSlash(settings.Path)
	p := layout{address: "file " + path}
	var location s3.Location
	if s3.IsURL(path) {
		var err error
		location, err = s3.Parse(settings.Path)
		if err != nil {
			return p, err
		}
		path, p.address = location.Key, location.Address()
	}
	cut := strings.LastIndexByte(template.Parse(path).Prefix, '/') + 1
	folder, pattern := path[:cut], path[cut:]
	p.pattern = template.Parse(pattern)
	// The pattern keeps apart two projects whose migrations share a name and a folder.
	p.private = fmt.Sprintf("%s/%s.%s.%.8s", hiddenFolder, d.Migration, d.Name, item.HashText(pattern))

	if location.Bucket != "" {
		b := s3.Open(location, s3.Options{Timeout: settings.Timeout, Permit: connector.Permit})
		p.store = &s3Store{bucket: b, prefix: folder, private: p.private, shown: "s3://" + location.Bucket + "/" + folder, budget: spoolBudget}
		return p, nil
	}
	local := &localStore{dir: filepath.FromSlash(folder), shown: folder, private: p.private, source: source}
	if !filepath.IsAbs(local.dir) {
		local.dir = filepath.Join(d.Dir, local.dir)
	}
	local.nested = strings.Contains(pattern, "/") || strings.Contains(pattern, "{+")
	p.store = local
	return p, nil
}

func (f *files) Traits() connector.Traits { return f.traits }

func (f *files) Canonical(_ context.Context, keys []item.Object) ([]connector.Name, error) {
	names := make([]connector.Name, len(keys))
	for i, key := range keys {
		if name, failure := fileName(f.pattern, key); failure != nil {
			names[i].Failure = failure
		} else {
			names[i].Text = f.store.fold(name)
		}
	}
	return names, nil
}

// Quiesce has no transaction to wait for, but removes what a killed process had staged.
func (f *files) Quiesce(ctx context.Context) error { return f.store.removeAbandoned(ctx) }

func (f *files) Clean(ctx context.Context) error { return f.store.clean(ctx) }

func (f *files) Close() error {
	f.store.close()
	return nil
}

// A fileOperation handles the request for one file.
type fileOperation func(ctx context.Context, name string, request connector.Request) (item.Object, error)

// withFileName turns a fileOperation into an operation for a connector.Pool.
func (f *files) withFileName(op fileOperation) connector.Operation {
	return func(ctx context.Context, request connector.Request) (item.Object, error) {
		name, failure := fileName(f.pattern, request.Key)
		if failure != nil {
			return nil, failure
		}
		record, err := op(ctx, name, request)
		return record, classify(err)
	}
}

// classify separates the errors that fail one file from those that stop the run.
func classify(err error) error {
	if _, decided := errors.AsType[*connector.Transient](err); decided || err == nil {
		return err
	}
	_, refused := errors.AsType[*s3.Error](err)
	if !refused && !concernsOneFile(err) {
		return err
	}
	failure := item.Fail(item.Rejected, "%v", err)
	if errors.Is(err, fs.ErrPermission) {
		return connector.Denied{Failure: failure}
	}
	return failure
}
