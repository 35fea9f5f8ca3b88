package httpclient

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/jetferry/jetferry/internal/retry"
)

// A frameServer speaks just enough HTTP/2 to end a stream in ways that net/http's server cannot.
// It passes the first request to fault, and answers the others with 200.
type frameServer struct {
	fault    func(conn *tls.Conn, frames *http2.Framer, stream uint32)
	requests atomic.Int32
}

func (s *frameServer) serve(_ *http.Server, conn *tls.Conn, _ http.Handler) {
	if _, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface))); err != nil {
		return
	}
	frames := http2.NewFramer(conn, conn)
	_ = frames.WriteSettings()
	for {
		frame, err := frames.ReadFrame()
		if err != nil {
			return
		}
		switch frame := frame.(type) {
		case *http2.PingFrame:
			_ = frames.WritePing(true, frame.Data)
		case *http2.DataFrame:
			if !frame.StreamEnded() {
				continue
			}
			if s.requests.Add(1) == 1 {
				s.fault(conn, frames, frame.StreamID)
				continue
			}
			const status200 = 0x88 // an index into HPACK's static table
			_ = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: frame.StreamID, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
		}
	}
}

// start returns a function that sends one POST to the server.
func (s *frameServer) start(t *testing.T, timeout time.Duration) (post func() error) {
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": s.serve}
	ca := newCA(t, "Test CA")
	cert, _, _ := sign(t, &ca.Certificate, "server", time.Hour)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	server.StartTLS()
	t.Cleanup(server.Close)
	c := New(Settings{URL: server.URL, TLS: &TLS{CA: ca.file}, Timeout: timeout}, 1)
	t.Cleanup(server.CloseClientConnections)
	return func() error {
		_, _, err := c.Call(t.Context(), Request{Method: http.MethodPost, URL: server.URL, Body: []byte("{}")}, 1) //nolint:bodyclose // Call closes it.
		return err
	}
}

func resetWith(code http2.ErrCode) *frameServer {
	return &frameServer{fault: func(_ *tls.Conn, frames *http2.Framer, stream uint32) { _ = frames.WriteRSTStream(stream, code) }}
}

func TestAPostWhoseStreamIsResetIsNotSentAgain(t *testing.T) {
	for _, code := range []http2.ErrCode{http2.ErrCodeProtocol, http2.ErrCodeInternal, http2.ErrCodeCancel, http2.ErrCodeNo} {
		server := resetWith(code)
		transient, ok := errors.AsType[*retry.Transient](server.start(t, time.Minute)())
		assert.EqualValues(t, 1, server.requests.Load(), code)
		require.True(t, ok, code)
		assert.True(t, transient.Unsure && transient.Interrupted, code)
	}
}

func TestAPostThatTheServerSaysItDidNotProcessIsSentAgain(t *testing.T) {
	goingAway := &frameServer{fault: func(_ *tls.Conn, frames *http2.Framer, _ uint32) { _ = frames.WriteGoAway(0, http2.ErrCodeNo, nil) }}
	for _, server := range []*frameServer{resetWith(http2.ErrCodeRefusedStream), goingAway} {
		require.NoError(t, server.start(t, time.Minute)())
		assert.EqualValues(t, 2, server.requests.Load())
	}
}

func TestRetriesLeaveAConnectionThatHasGoneSilent(t *testing.T) {
	t.Parallel()
	server := &frameServer{fault: func(conn *tls.Conn, _ *http2.Framer, _ uint32) { _, _ = io.Copy(io.Discard, conn) }}
	post := server.start(t, time.Second)
	require.NoError(t, retry.Policy{Retries: 5}.Do(t.Context(), post))
}
