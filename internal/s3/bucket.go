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

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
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
	name     string
	endpoint string
	connect  func() (*connection, error)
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
	return &Bucket{name: l.Bucket, endpoint: l.endpoint(), maxSingle: 5 << 30, connect: sync.OnceValues(func() (*connection, error) {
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

// Endpoint is the server's address, or empty for AWS.
func (b *Bucket) Endpoint() string { return b.endpoint }

// Close drops idle connections.
func (b *Bucket) Close() {
	if !b.used.Load() {
		return
	}
	if c, err := b.connect(); err == nil {
		c.transport.next.CloseIdleConnections()
	}
}

// A connection is the SDK's client for one location.
type connection struct {
	client    *awss3.Client
	transport *transport
	params    params
}

func connect(l Location, o Options) (*connection, error) {
	p, err := parseParams(l.query)
	if err != nil {
		return nil, err
	}
	cfg, err := config.LoadDefaultConfig(context.Background(), p.load)
	if err != nil {
		return nil, err
	}
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	if p.roleARN != "" {
		cfg.Credentials = aws.NewCredentialsCache(p.role.provider(sts.NewFromConfig(cfg), p.roleARN))
	}
	c := &connection{params: p}
	c.client = awss3.NewFromConfig(cfg, func(options *awss3.Options) {
		c.transport = newTransport(options.HTTPClient, o)
		options.HTTPClient, options.Retryer, options.Logger = c.transport, aws.NopRetryer{}, logging.Nop{}
		// The endpoint is set here and not in cfg, where it would redirect STS too.
		if endpoint := l.endpoint(); endpoint != "" {
			options.BaseEndpoint = &endpoint
		}
		options.UsePathStyle = p.pathStyle
		if !l.query.Has("use_path_style") && !l.query.Has("s3ForcePathStyle") {
			options.UsePathStyle = options.BaseEndpoint != nil
		}
		options.UseAccelerate, options.EndpointOptions.DisableHTTPS = p.accelerate, p.disableHTTPS
		// Many servers would store the SDK's trailing checksum as data. Content-MD5 protects uploads instead.
		options.RequestChecksumCalculation = cmp.Or(p.requestChecksums, aws.RequestChecksumCalculationWhenRequired)
	})
	return c, nil
}
