package s3

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
)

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
