// Package s3 reads and writes objects for the file source and the file destinations, through the
// AWS SDK. It tries each request once, and returns a *retry.Transient where another try may succeed.
//
// Start with Parse and Open. The operations are in read.go and write.go.
package s3

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Options are all optional.
type Options struct {
	// Timeout bounds each wait for the server, not a whole transfer. The default is 10 s.
	Timeout time.Duration
	// Permit is called just before a request that changes anything leaves the process.
	Permit func(context.Context) error
}

// A Bucket is safe for concurrent use. Its methods take whole keys.
type Bucket struct {
	name    string
	connect func() (*connection, error)
	// used says that connect has been called.
	used atomic.Bool
	// exists says that the bucket is known to exist, so that a 404 is about the object.
	exists atomic.Bool
	// maxSingle is the most that S3 takes in one PUT or one copy.
	maxSingle int64
}

// Open does no I/O: settings and credentials are loaded by the first request.
func Open(l Location, o Options) *Bucket {
	o.Timeout = cmp.Or(o.Timeout, 10*time.Second)
	return &Bucket{name: l.Bucket, maxSingle: 5 << 30, connect: sync.OnceValues(func() (*connection, error) {
		c, err := connect(l, o)
		if err != nil {
			return nil, fmt.Errorf("open %s%s: %w; check the path's parameters and the AWS_* variables", scheme, l.Bucket, err)
		}
		return c, nil
	})}
}

// call makes a request about a key, and classifies its error.
func (b *Bucket) call(operation, key string, request func(*connection) error) error {
	b.used.Store(true)
	c, err := b.connect()
	if err != nil {
		return err
	}
	return b.classify(operation, key, request(c))
}

// Close drops idle connections.
func (b *Bucket) Close() {
	if !b.used.Load() {
		return
	}
	if c, err := b.connect(); err == nil {
		c.transport.next.CloseIdleConnections()
	}
}
