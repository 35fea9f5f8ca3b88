package s3

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

// Options are all optional.
type Options struct {
	// Timeout bounds each wait for the server, not a whole transfer. The default is 10 s.
	Timeout time.Duration
	// Permit is asked just before a request that changes anything leaves the process.
	Permit func(context.Context) error
}

// A Bucket is safe for concurrent use. Its methods take whole keys.
type Bucket struct {
	name    string
	connect func() (*connection, error)
	used    atomic.Bool
	exists  atomic.Bool
	// maxSingle is the most that S3 takes in one PUT or one copy.
	maxSingle int64
}

// A connection also holds gocloud's own S3 client. Single objects go through that, because
// blob rewrites some keys, buffers uploads in memory and asks twice for each delete.
type connection struct {
	blob      *blob.Bucket
	client    *awss3.Client
	settings  s3blob.Options
	transport *transport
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

func connect(l Location, o Options) (*connection, error) {
	ctx := context.Background()
	// The SDK's own setting serves the endpoint, since gocloud's would also redirect STS.
	query := maps.Clone(l.query)
	query.Del("endpoint")
	var opener s3blob.URLOpener
	configured, err := opener.OpenBucketURL(ctx, &url.URL{Scheme: s3blob.Scheme, Host: l.Bucket, RawQuery: query.Encode()})
	if err != nil {
		return nil, err
	}
	c := &connection{settings: opener.Options}
	configured.As(&c.client)
	if err := configured.Close(); err != nil {
		return nil, err
	}

	options := c.client.Options()
	c.transport = newTransport(options.HTTPClient, o)
	options.HTTPClient, options.Retryer, options.Logger = c.transport, aws.NopRetryer{}, logging.Nop{}
	options.Region = cmp.Or(options.Region, "us-east-1")
	if endpoint := l.endpoint(); endpoint != "" {
		options.BaseEndpoint = &endpoint
	}
	if options.BaseEndpoint != nil && !query.Has("use_path_style") && !query.Has("s3ForcePathStyle") {
		options.UsePathStyle = true
	}
	// Many servers would store the SDK's trailing checksum as data. Content-MD5 guards uploads instead.
	if !query.Has("request_checksum_calculation") {
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		c.settings.RequestChecksumCalculation = options.RequestChecksumCalculation
	}
	c.client = awss3.New(options)
	c.blob, err = s3blob.OpenBucket(ctx, c.client, l.Bucket, &c.settings)
	return c, err
}

// call runs one exchange about a key, and classifies its error.
func (b *Bucket) call(operation, key string, exchange func(*connection) error) error {
	b.used.Store(true)
	c, err := b.connect()
	if err != nil {
		return err
	}
	return b.classify(operation, key, exchange(c))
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
