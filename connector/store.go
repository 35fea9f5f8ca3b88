package connector

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
)

// A Store keeps one value under each key. [FromStore] makes a destination of it.
//
// Its methods are called concurrently, and must return once ctx ends. Any error is taken for a
// passing one, and the call is tried again. Only a [Fail] is final: it fails that item, and promises
// that the call changed nothing. If the Store is an [io.Closer], it is closed with the destination.
type Store interface {
	// Get gives the latest value under a key. It reports false only if the store says that there is none.
	// If the key holds another kind of thing, such as a list, it returns [NotARecord].
	Get(ctx context.Context, key string) (value []byte, found bool, err error)
	// Put sets the value under a key. It is a JSON object.
	Put(ctx context.Context, key string, value []byte) error
	// Delete removes a key. One that is not there is no error.
	Delete(ctx context.Context, key string) error
}

// A StoreLister is a Store that can name its keys, so that `jetferry compare` finds extra records.
type StoreLister interface {
	// List gives every key once, and returns each's first error as it is. StoreOptions.Timeout does not limit it.
	List(ctx context.Context, each func(key string) error) error
}

// StoreOptions describe a Store.
type StoreOptions struct {
	// Address tells this store from any other, as "redis://host:6379/0 users:" does. Tracking is bound to it,
	// so it must hold all settings that decide where a key is, and no others. A user and password in a URL are dropped.
	Address string
	// Timeout limits each call, and is 10 s by default. After a crash, the engine waits this long
	// for writes that may still land.
	Timeout time.Duration
}

// FromStore makes a destination that keeps each record as a JSON object in a Store.
//
// A record's key is the text of its key field. Several key fields are percent-encoded and joined with "/".
// Unless the destination is `owned`, each write and delete is preceded by a Get, which notices an edit
// since the batch was read, and followed by one, which shows what was stored. Fields that jetferry
// does not write keep their text. A value that is no JSON object is left alone, and fails its item.
func FromStore(store Store, env Env, options StoreOptions) (Destination, error) {
	if options.Address == "" {
		return nil, errors.New("connector.FromStore needs StoreOptions.Address")
	}
	options.Timeout = cmp.Or(options.Timeout, 10*time.Second)
	return &storeDestination{store: store, env: env, options: options, pool: NewPool(env)}, nil
}

type storeDestination struct {
	store   Store
	env     Env
	options StoreOptions
	pool    *Pool
}

func (s *storeDestination) Traits() Traits {
	return Traits{
		Key: s.env.Key, Address: secret.WithoutUsers(s.options.Address), WriteFormat: "json",
		Concurrency: s.env.Concurrency, WriteTimeout: s.options.Timeout,
	}
}

func (s *storeDestination) Close() error {
	if closer, ok := s.store.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func (s *storeDestination) Canonical(_ context.Context, keys []Object) ([]Name, error) {
	names := make([]Name, len(keys))
	for i, key := range keys {
		names[i] = s.nameOf(key)
	}
	return names, nil
}

func (s *storeDestination) nameOf(key Object) Name {
	parts := make([]string, len(s.env.Key))
	for i, field := range s.env.Key {
		text, ok := Text(key[field])
		if !ok || text == "" {
			return Name{Failure: Fail(item.Mapping, "the key field %q is %s; it must be a number or a non-empty string", field, item.Preview(key[field]))}
		}
		parts[i] = text
		if len(parts) > 1 {
			parts[i] = url.PathEscape(text)
		}
	}
	return Name{Text: strings.Join(parts, "/")}
}

func (s *storeDestination) Read(ctx context.Context, requests []Request) ([]Result, error) {
	return s.each(ctx, "read", requests, func(ctx context.Context, key string, _ Request) (Object, error) {
		stored, err := s.get(ctx, key)
		return stored.Record, err
	})
}

func (s *storeDestination) Write(ctx context.Context, requests []Request) ([]Result, error) {
	return s.each(ctx, "write", requests, s.write)
}

func (s *storeDestination) Delete(ctx context.Context, requests []Request) ([]Result, error) {
	return s.each(ctx, "delete", requests, s.delete)
}

func (s *storeDestination) each(ctx context.Context, operation string, requests []Request, do func(context.Context, string, Request) (Object, error)) ([]Result, error) {
	return s.pool.All(ctx, operation, func(ctx context.Context, request Request) (Object, error) {
		name := s.nameOf(request.Key)
		if name.Failure != nil {
			return nil, name.Failure
		}
		return do(ctx, name.Text, request)
	}, requests)
}
