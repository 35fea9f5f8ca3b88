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

	"github.com/jetferry/jetferry/internal/retry"
)

var errStalled = errors.New("stalled")

// A transport gives up on an exchange that stands still, however long it may take in all.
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
	return &transport{next, o}
}

type patienceKey struct{}

// patientWith allows for the silence of a server that is storing or copying size bytes.
func patientWith(ctx context.Context, size int64) context.Context {
	return context.WithValue(ctx, patienceKey{}, time.Duration(size/(10<<20))*time.Second)
}

// A refusal is an error that the transport has classified, and that the SDK only wraps.
type refusal struct{ error }

// Do implements awss3.HTTPClient.
func (t *transport) Do(req *http.Request) (*http.Response, error) {
	writes := req.Method != http.MethodGet && req.Method != http.MethodHead
	if writes && t.Permit != nil {
		if err := t.Permit(req.Context()); err != nil {
			return nil, refusal{err}
		}
	}
	patience, _ := req.Context().Value(patienceKey{}).(time.Duration)
	e := &exchange{timeout: t.Timeout + patience, origin: req.URL.Scheme + "://" + req.URL.Host, writes: writes}
	e.ctx, e.cancel = context.WithCancelCause(req.Context())
	e.timer = time.AfterFunc(e.timeout, func() { e.cancel(errStalled) })
	defer e.timer.Stop()

	req = req.WithContext(httptrace.WithClientTrace(e.ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { e.connected.Store(true) },
	}))
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = upload{req.Body, e, t.Permit}
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		defer e.cancel(nil)
		return nil, refusal{e.broken(err)}
	}
	resp.Body = download{resp.Body, e}
	return resp, nil
}

type exchange struct {
	ctx       context.Context
	cancel    context.CancelCauseFunc
	timer     *time.Timer
	timeout   time.Duration
	origin    string
	writes    bool
	connected atomic.Bool
}

// broken classifies an exchange that ended with no complete reply.
func (e *exchange) broken(err error) error {
	stalled := errors.Is(context.Cause(e.ctx), errStalled)
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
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
	// The cause is kept as text only: a cut connection must not pass for the EOF of a document.
	return &retry.Transient{Err: errors.New(err.Error()), Unsure: e.writes, Interrupted: e.writes && !stalled}
}

type upload struct {
	io.ReadCloser
	*exchange
	permit func(context.Context) error
}

// Read asks again for each piece, so that a process frozen in mid-upload never completes it.
func (u upload) Read(p []byte) (int, error) {
	if u.permit != nil {
		if err := u.permit(u.ctx); err != nil {
			return 0, err
		}
	}
	u.timer.Reset(u.timeout)
	return u.ReadCloser.Read(p)
}

type download struct {
	io.ReadCloser
	*exchange
}

func (d download) Read(p []byte) (int, error) {
	d.timer.Reset(d.timeout)
	n, err := d.ReadCloser.Read(p)
	d.timer.Stop()
	if err != nil && err != io.EOF { //nolint:errorlint // A reader's EOF is never wrapped.
		err = d.broken(err)
	}
	return n, err
}

func (d download) Close() error {
	defer d.cancel(nil)
	return d.ReadCloser.Close()
}
