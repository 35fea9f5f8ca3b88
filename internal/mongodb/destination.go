package mongodb

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/jetferry/jetferry/connector"
)

// A destination is Direct, since a standalone server has no transactions.
type destination struct {
	*client
	config DestinationConfig
	env    connector.Env
	pool   *connector.Pool
	recent atomic.Pointer[layout]

	readSize   *bulkSize
	writeSizes map[operation]*bulkSize
}

// NewDestination builds a destination that is Direct, a Checker, a Converter and a Validator.
func NewDestination(config DestinationConfig, env connector.Env) (connector.Destination, error) {
	c, err := newClient(config.Location)
	if err != nil {
		return nil, err
	}
	d := &destination{client: c, config: config, env: env, pool: connector.NewPool(env)}
	d.readSize, d.writeSizes = newBulkSize(keysPerRequest, config.Timeout), map[operation]*bulkSize{}
	for op, most := range largestBulks {
		d.writeSizes[op] = newBulkSize(most, config.Timeout)
	}
	return d, nil
}

func (d *destination) Traits() connector.Traits {
	var format string
	for _, path := range slices.Sorted(maps.Keys(d.config.Types)) {
		format += fmt.Sprintf("%q %s\n", path, d.config.Types[path].name)
	}
	return connector.Traits{
		Key: d.env.Key, Address: d.database.String() + "/" + d.Collection, WriteFormat: format,
		WriteTimeout: d.config.Timeout, Literal: true, Unread: []string{orderField},
	}
}

// query makes one attempt at something that changes nothing.
func (d *destination) query(ctx context.Context, do func(context.Context, *layout) error) error {
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	l, err := d.layout(ctx)
	if err == nil {
		err = do(ctx, l)
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", d, err)
	if isTransient(err) {
		return &connector.Transient{Err: err, Down: true}
	}
	return err
}

// queryWithRetries is query within the pool's rate and retries.
func (d *destination) queryWithRetries(ctx context.Context, operation string, do func(context.Context, *layout) error) error {
	result, err := d.pool.One(ctx, operation, func(context.Context, connector.Request) (connector.Object, error) {
		return nil, d.query(ctx, do)
	}, connector.Request{})
	if err == nil && !result.Done {
		return ctx.Err()
	}
	return err
}

func (d *destination) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := make([]connector.Result, len(requests))
	var keys []key
	var asked []*connector.Result
	for i, request := range requests {
		k, failure := d.keyOf(request.Key)
		if failure != nil {
			results[i].Failure = failure
			continue
		}
		keys, asked = append(keys, k), append(asked, &results[i])
	}
	found, err := d.find(ctx, keys)
	for i, result := range found {
		*asked[i] = result
	}
	return results, unlessStopping(ctx, err)
}

// unlessStopping drops the error of a call that was cancelled. Its unfinished requests are left for later.
func unlessStopping(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// find reads the document under each key. After an error it gives fewer results than keys.
func (d *destination) find(ctx context.Context, keys []key) (results []connector.Result, _ error) {
	for len(results) < len(keys) {
		rest := keys[len(results):]
		var found []connector.Result
		err := d.queryWithRetries(ctx, "read", func(ctx context.Context, l *layout) (err error) {
			group, start := rest[:d.readSize.limit(len(rest))], time.Now()
			found, err = d.findOnce(ctx, l, group)
			d.readSize.adapt(len(group), time.Since(start), err)
			return err
		})
		if err != nil {
			return results, err
		}
		results = append(results, found...)
	}
	return results, nil
}

// A match is a document that a query has found by one key.
type match struct {
	document []byte
	inArray  bool
}

func (d *destination) findOnce(ctx context.Context, l *layout, keys []key) ([]connector.Result, error) {
	cursor, err := l.collection.Find(ctx, d.anyOf(keys), options.Find().SetCollation(l.override).SetBatchSize(keysPerRequest+1))
	if err != nil {
		return nil, err
	}
	defer closeCursor(ctx, cursor)
	// all has the keys that were asked for, and then that of each match.
	all := slices.Clone(keys)
	var matches []match
	for cursor.Next(ctx) {
		document := slices.Clone(cursor.Current)
		own, inArray := d.keysIn(document)
		for _, k := range own {
			all, matches = append(all, k), append(matches, match{document, inArray})
		}
	}
	if err := cursor.Err(); err != nil {
		return nil, err
	}
	results := slices.Repeat([]connector.Result{{Done: true}}, len(keys))
	if len(matches) == 0 {
		return results, nil
	}
	names, err := l.names(ctx, all)
	if err != nil {
		return nil, err
	}
	byName := make(map[string][]match, len(matches))
	for i, name := range names[len(keys):] {
		byName[name] = append(byName[name], matches[i])
	}
	for i, name := range names[:len(keys)] {
		if found := byName[name]; found != nil {
			results[i] = resultOf(found)
		}
	}
	return results, nil
}

func resultOf(matches []match) connector.Result {
	record, err := recordOf(matches[0].document)
	var failure *connector.Failure
	switch {
	case err != nil:
		failure = connector.Fail(connector.Rejected, "the document under this key cannot be saved for undo: %v", err)
	case matches[0].inArray:
		failure = connector.Fail(connector.Collision, "the document with the _id %s has this key as an element of an array; change that document, or the key", connector.Preview(record[idField]))
	case len(matches) > 1:
		failure = connector.Fail(connector.Collision, "%d documents have this key; keep one of them", len(matches))
	default:
		return connector.Result{Done: true, Record: record}
	}
	return connector.Result{Failure: failure}
}

// Validate implements connector.Validator.
func (d *destination) Validate(_ context.Context, requests []connector.Request, _ func(any) bool) ([]*connector.Failure, error) {
	failures := make([]*connector.Failure, len(requests))
	for i, request := range requests {
		c := change{request: request}
		failures[i] = d.planWrite(&c)
	}
	return failures, nil
}
