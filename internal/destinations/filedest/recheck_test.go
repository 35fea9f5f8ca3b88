package filedest

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// written writes a record, and gives the request that rechecks it.
func (s subject) written(record item.Object) connector.Request {
	r := request(record)
	r.Receipt = s.apply(connector.Records.Write, r).Receipt
	require.NotEmpty(s, r.Receipt)
	return r
}

func (s subject) recheck(r connector.Request) item.Object {
	results, err := s.d.(connector.Rechecker).Recheck(s.Context(), []connector.Request{r})
	require.NoError(s, err)
	require.True(s, results[0].Done, results[0].Failure)
	return results[0].Record
}

func TestARecheckSeesChangedBytesAndDownloadsOnlyIfItMust(t *testing.T) {
	now := time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	for what, c := range map[string]struct {
		serve func(w http.ResponseWriter, r *http.Request, version int) (modified time.Time, served bool)
		// cheap says that unchanged bytes are not sent again.
		cheap bool
	}{
		"by ETag": {cheap: true, serve: func(w http.ResponseWriter, _ *http.Request, version int) (time.Time, bool) {
			w.Header().Set("ETag", fmt.Sprintf(`W/"%d"`, version))
			return time.Time{}, true
		}},
		"by date": {cheap: true, serve: func(_ http.ResponseWriter, _ *http.Request, version int) (time.Time, bool) {
			return now.AddDate(-1, 0, version), true
		}},
		"redirected to an older file": {cheap: true, serve: func(w http.ResponseWriter, r *http.Request, version int) (time.Time, bool) {
			if r.URL.Path == "/a" {
				http.Redirect(w, r, fmt.Sprint("/v", version), http.StatusFound)
			}
			return now.AddDate(-1, 0, -version), r.URL.Path != "/a"
		}},
		"changed within the second": {serve: func(w http.ResponseWriter, _ *http.Request, _ int) (time.Time, bool) {
			w.Header().Set("ETag", `"made from the date"`)
			return now, true
		}},
		"with no validator": {serve: func(http.ResponseWriter, *http.Request, int) (time.Time, bool) { return time.Time{}, true }},
	} {
		t.Run(what, func(t *testing.T) {
			var mu sync.Mutex
			version, conditional := 1, false
			origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				w.Header().Set("Date", now.Format(http.TimeFormat))
				conditional = r.Header.Get("If-None-Match")+r.Header.Get("If-Modified-Since") != ""
				if modified, served := c.serve(w, r, version); served {
					http.ServeContent(w, r, "", modified, strings.NewReader(fmt.Sprint("version ", version)))
				}
			})
			s := onDisk(t)
			d := s.content(fmt.Sprintf(`http: {url: "%s/{id}"}`, origin))
			r := d.written(item.Object{"id": "a"})
			assert.Nil(t, d.recheck(r))
			mu.Lock()
			assert.Equal(t, c.cheap, conditional)
			version++
			mu.Unlock()
			assert.Equal(t, described("version 2"), d.recheck(r))
			assert.Equal(t, map[string]string{"out/a": "version 1"}, s.files())
		})
	}
}

func TestARecheckSeesAChangedFileInAFolder(t *testing.T) {
	everywhere(t, func(s site) {
		d := s.copier()
		s.put("in/1", "one")
		r := d.written(item.Object{"id": "a", "from": "1"})
		assert.Nil(s, d.recheck(r))
		s.put("in/1", "one")
		assert.Nil(s, d.recheck(r))
		s.put("in/1", "another")
		assert.Equal(s, described("another"), d.recheck(r))
	})
}
