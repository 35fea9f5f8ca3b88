package httpclient

import (
	"bytes"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnUploadTimesOutOnlyWhenItStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stall := WithStallTimer(t.Context(), time.Second)
		defer stall.Close()
		body := (&Upload{Open: func() io.Reader { return bytes.NewReader(make([]byte, 2*bytesPerTimeout)) }}).watchedBy(stall).Open()
		for range 64 {
			time.Sleep(900 * time.Millisecond)
			_, err := body.Read(make([]byte, bytesPerTimeout/32))
			require.NoError(t, err)
		}
		// What was read may still be on its way.
		time.Sleep(2900 * time.Millisecond)
		assert.False(t, TimedOut(ctx))
		time.Sleep(200 * time.Millisecond)
		assert.True(t, TimedOut(ctx))
	})
}
