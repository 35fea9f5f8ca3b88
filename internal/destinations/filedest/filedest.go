// Package filedest keeps each record in a file, on disk or in S3: as JSON, or as the
// bytes that its `content` names.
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

// files is what both kinds of file destination do alike.
type files struct {
	place
	traits   connector.Traits
	spreader *connector.Pool
}

// New builds a destination. It does no I/O.
func New(config Config, env connector.Env) (connector.Destination, error) {
	p, err := locate(env.Options, config.FilePath, false)
	if err != nil {
		return nil, err
	}
	f := &files{
		place:    p,
		spreader: connector.NewPool(env),
		traits:   connector.Traits{Key: p.pattern.Fields(env.Key...), Address: p.address, WriteFormat: "json", Concurrency: env.Concurrency, Literal: true},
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
	f.traits.ReplacesRecord, f.traits.Fetches, f.traits.WriteFormat = true, true, "content "+from.shape()
	return &contentFiles{f, from}, nil
}

// A place is a path split into its fixed folder and the pattern of the names below that.
type place struct {
	store   store
	pattern template.Template
	address string
	// private is the folder for what this destination stages and saves.
	private string
}

func locate(d connector.Options, settings FilePath, source bool) (place, error) {
	path := filepath.ToSlash(settings.Path)
	p := place{address: "file " + path}
	var location s3.Location
	if s3.IsURL(path) {
		var err error
		if location, err = s3.Parse(settings.Path); err != nil {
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

// Quiesce has no transaction to wait for, but clears what a killed process had staged.
func (f *files) Quiesce(ctx context.Context) error { return f.store.sweep(ctx) }

func (f *files) Clean(ctx context.Context) error { return f.store.tidy(ctx) }

func (f *files) Close() error {
	f.store.close()
	return nil
}

// A fileOperation handles the request for one file.
type fileOperation func(ctx context.Context, name string, request connector.Request) (item.Object, error)

// named turns a fileOperation into what a Spreader runs.
func (f *files) named(op fileOperation) connector.Operation {
	return func(ctx context.Context, request connector.Request) (item.Object, error) {
		name, failure := fileName(f.pattern, request.Key)
		if failure != nil {
			return nil, failure
		}
		record, err := op(ctx, name, request)
		return record, outcome(err)
	}
}

// outcome tells the errors that concern one file from those that stop the run.
func outcome(err error) error {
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
