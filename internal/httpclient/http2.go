package httpclient

import (
	"net/http"
	"time"

	"golang.org/x/net/http2"
)

// ConfigureHTTP2 makes HTTP/2 as safe as HTTP/1.1 on a new transport whose requests have this timeout.
func ConfigureHTTP2(transport *http.Transport, timeout time.Duration) {
	// A timeout cancels only its own stream, so retries would keep using a connection that the
	// network has dropped. Pings close such a connection at about the time of the first timeout.
	half := max(timeout/2, time.Second)
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: half, PingTimeout: half}

	// The HTTP/2 client in Go 1.26's net/http sends any request again after a stream is reset with
	// PROTOCOL_ERROR, though the server may have applied it. That would create a record twice.
	// The one in x/net repeats only what the server says that it did not process.
	_ = http2.ConfigureTransport(transport) //nolint:staticcheck // See above. It fails only on a transport that was configured before.
}
