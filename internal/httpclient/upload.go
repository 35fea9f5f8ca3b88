package httpclient

import (
	"io"
	"net/http"
	"time"
)

// An Upload is a request's body that is too large to hold in memory.
type Upload struct {
	Size int64
	// Open gives the bytes from their start, for each time that the request is sent.
	Open func() io.Reader
}

// Bytes that were handed to the network may wait in its buffers, where their progress cannot be seen.
// So each bytesPerTimeout of them, up to maxBuffered, allows one more timeout.
const (
	bytesPerTimeout = 256 << 10
	maxBuffered     = 4 << 20
)

// watchedBy returns an upload that holds off a timer for as long as it makes progress.
func (u *Upload) watchedBy(stall *StallTimer) *Upload {
	return &Upload{Size: u.Size, Open: func() io.Reader { return &watchedBody{body: u.Open(), stall: stall} }}
}

type watchedBody struct {
	body  io.Reader
	stall *StallTimer
	sent  int64
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.sent += int64(n)
	b.stall.timer.Reset(b.stall.timeout * time.Duration(1+min(b.sent, maxBuffered)/bytesPerTimeout))
	return n, err
}

// attach makes the upload the body of a request, with a Content-Length. u may be nil.
func (u *Upload) attach(req *http.Request) {
	if u == nil || u.Size == 0 {
		return
	}
	req.ContentLength, req.Body = u.Size, io.NopCloser(u.Open())
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(u.Open()), nil }
}
