package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/retry"
)

// A transport sends the SDK's requests. It checks the permit for writes, cancels a request
// that stalls, and classifies network errors.
type transport struct {
	next *http.Transport
	Options
}

func newTransport(configured awss3.HTTPClient, o Options) *transport {
	// The SDK's transport carries AWS_CA_BUNDLE.
	client, ok := configured.(*awshttp.BuildableClient)
	if !ok {
		client = awshttp.NewBuildableClient()
	}
	next := client.GetTransport()
	next.MaxIdleConns, next.MaxIdleConnsPerHost = 1024, 1024
	httpclient.ConfigureHTTP2(next, o.Timeout)
	return &transport{next, o}
}

type extraTimeKey struct{}

// withTimeToStore adds a second to the timeout for each 10 MiB, since a server
// sends nothing while it stores or copies an object.
func withTimeToStore(ctx context.Context, size int64) context.Context {
	return context.WithValue(ctx, extraTimeKey{}, time.Duration(size/(10<<20))*time.Second)
}

// A transportError is already classified. The type finds it again inside the SDK's wrapping.
type transportError struct{ error }

// Do implements awss3.HTTPClient.
func (t *transport) Do(req *http.Request) (*http.Response, error) {
	writes := req.Method != http.MethodGet && req.Method != http.MethodHead
	if writes && t.Permit != nil {
		if err := t.Permit(req.Context()); err != nil {
			return nil, transportError{err}
		}
	}
	extra, _ := req.Context().Value(extraTimeKey{}).(time.Duration)
	e := &exchange{timeout: t.Timeout + extra, origin: req.URL.Scheme + "://" + req.URL.Host, writes: writes}
	e.ctx, e.stall = httpclient.WithStallTimer(req.Context(), e.timeout)

	req = req.WithContext(httptrace.WithClientTrace(e.ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { e.connected.Store(true) },
	}))
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = upload{req.Body, e, t.Permit}
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		defer e.stall.Close()
		return nil, transportError{e.classify(err)}
	}
	resp.Body = e.stall.Body(resp.Body, e.classify)
	return resp, nil
}

// An exchange is one request and its reply.
type exchange struct {
	ctx       context.Context
	stall     *httpclient.StallTimer
	timeout   time.Duration
	origin    string
	writes    bool
	connected atomic.Bool
}

// classify describes an exchange that ended with no complete reply.
func (e *exchange) classify(err error) error {
	stalled := httpclient.TimedOut(e.ctx)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case stalled:
		err = fmt.Errorf("no answer within the timeout of %s", e.timeout)
	case e.ctx.Err() != nil:
		return e.ctx.Err()
	case untrusted:
		return fmt.Errorf("%s: %w; name a private CA's certificate in AWS_CA_BUNDLE", e.origin, err)
	}
	if !e.connected.Load() {
		return &retry.Transient{Err: fmt.Errorf("cannot reach %s: %s", e.origin, err.Error()), Down: true}
	}
	// Keep only the cause's text, so that a cut connection is never mistaken for the EOF of a document.
	return &retry.Transient{Err: errors.New(err.Error()), Unsure: e.writes, Interrupted: e.writes && !stalled}
}

// An upload is the body of a request.
type upload struct {
	io.ReadCloser
	*exchange
	permit func(context.Context) error
}

// Read checks the permit for each piece, so that a process that was frozen during an upload never completes it.
func (u upload) Read(p []byte) (int, error) {
	if u.permit != nil {
		if err := u.permit(u.ctx); err != nil {
			return 0, err
		}
	}
	u.stall.Restart()
	return u.ReadCloser.Read(p)
}
