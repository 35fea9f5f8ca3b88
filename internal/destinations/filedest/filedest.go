// Package filedest keeps each record in a file, on disk or in S3: as JSON, or as the
// bytes that its `content` names.
//
// Start with New. jsonFiles (json.go) and contentFiles (content.go, transaction.go) are the two
// destinations. Both work through the store interface (store.go), which local*.go and s3.go implement.
package filedest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/content"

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
	// keepsLeftovers keeps Close from changing the folder.
	keepsLeftovers bool
}

// New builds a destination. It does no I/O.
func New(config Config, env connector.Env) (connector.Destination, error) {
	p, err := newLayout(env.Options, config.FilePath)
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
	from, err := content.New(config.Content, env.Options)
	if err != nil {
		return nil, err
	}
	f.traits.ReplacesRecord, f.traits.Fetches, f.traits.WriteFormat = true, true, "content "+from.Describe()
	return &contentFiles{f, from}, nil
}

// A layout is a path split into its fixed folder, which is the store, and the pattern of the names below it.
type layout struct {
	store   store
	pattern template.Template
	// depth is the most slashes in a name.
	depth   int
	address string
	// private is the folder for what this destination stages and saves.
	private string
}

func newLayout(d connector.Options, settings content.FilePath) (layout, error) {
	place, err := content.Locate(d.Dir, settings)
	if err != nil {
		return layout{}, err
	}
	p := layout{pattern: place.Pattern, address: place.ID, depth: strings.Count(place.PatternText, "/")}
	if strings.Contains(place.PatternText, "{+") {
		p.depth = maxName
	}
	// The pattern keeps apart two projects whose migrations share a name and a folder.
	p.private = fmt.Sprintf("%s/%s.%s.%.8s", hiddenFolder, d.Migration, d.Name, item.HashText(place.PatternText))
	switch folder := place.Folder.(type) {
	case *content.Bucket:
		p.store = &s3Store{Bucket: folder, private: p.private, budget: spoolBudget}
	case *content.Local:
		p.store = &localStore{Local: folder, private: p.private, nested: p.depth > 0}
	}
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

// KeepLeftovers implements connector.Tidier.
func (f *files) KeepLeftovers() { f.keepsLeftovers = true }

// Close removes abandoned files too. If a process was killed before it stored an intent, the
// engine calls no Quiesce, and the next run may have nothing to write.
func (f *files) Close() error {
	if !f.keepsLeftovers {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = f.store.removeAbandoned(ctx)
	}
	f.store.Close()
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
		return record, content.Classify(err)
	}
}
