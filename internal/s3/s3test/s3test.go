// Package s3test serves an S3 bucket on loopback for tests.
package s3test

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testserver"
)

// Bucket is the name of the one bucket that a Server has.
const Bucket = "test"

// isolated keeps the SDK away from the machine's own credentials and from metadata services.
var isolated = []string{
	"AWS_ACCESS_KEY_ID=dummy-id", "AWS_SECRET_ACCESS_KEY=dummy-secret", "AWS_EC2_METADATA_DISABLED=true",
	"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_ENDPOINT_URL_S3=", "AWS_CA_BUNDLE=",
}

// The variables are the same for every server and are never unset, so tests may run in parallel.
var isolate = sync.OnceFunc(func() {
	for _, variable := range isolated {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value)
	}
})

// An Interceptor sees a request in place of the S3 server, which is next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// A Server holds one bucket in memory until the test ends.
type Server struct {
	// Endpoint is the server's URL.
	Endpoint string

	t           testing.TB
	backend     *s3mem.Backend
	interceptor atomic.Pointer[Interceptor]
}

// Start serves an empty bucket, and gives this process dummy credentials.
func Start(t testing.TB) *Server {
	isolate()
	s := &Server{t: t, backend: s3mem.New()}
	require.NoError(t, s.backend.CreateBucket(Bucket))
	next := gofakes3.New(replacing{s.backend}).Server()
	server := testserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := s.interceptor.Load(); intercept != nil && *intercept != nil {
			(*intercept)(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	s.Endpoint = server.URL
	return s
}

// replacing drops the headers of an object that is overwritten, as S3 does and s3mem does not.
type replacing struct{ gofakes3.Backend }

func (b replacing) forget(bucket, key string, meta map[string]string) {
	if old, err := b.HeadObject(bucket, key); err == nil {
		for name := range old.Metadata {
			if _, ok := meta[name]; !ok {
				meta[name] = ""
			}
		}
	}
}

func (b replacing) PutObject(bucket, key string, meta map[string]string, body io.Reader, size int64, c *gofakes3.PutConditions) (gofakes3.PutObjectResult, error) {
	b.forget(bucket, key, meta)
	return b.Backend.PutObject(bucket, key, meta, body, size, c)
}

func (b replacing) CopyObject(fromBucket, from, bucket, key string, meta map[string]string) (gofakes3.CopyObjectResult, error) {
	b.forget(bucket, key, meta)
	return b.Backend.CopyObject(fromBucket, from, bucket, key, meta)
}

// URL is the s3:// path of a key, a glob or a template. It names the endpoint.
func (s *Server) URL(key string) string {
	return "s3://" + Bucket + "/" + key + "?endpoint=" + s.Endpoint
}

// Env is the environment in which another process reaches the server by a plain s3:// path.
func (s *Server) Env() []string {
	return append([]string{"AWS_ENDPOINT_URL=" + s.Endpoint}, isolated...)
}

// Intercept passes every later request to intercept; nil ends that.
func (s *Server) Intercept(intercept Interceptor) { s.interceptor.Store(&intercept) }

// Put stores an object.
func (s *Server) Put(key string, data []byte) {
	_, err := s.backend.PutObject(Bucket, key, map[string]string{}, bytes.NewReader(data), int64(len(data)), nil)
	require.NoError(s.t, err)
}

// Objects gives the bytes of every object by its key.
func (s *Server) Objects() map[string]string {
	list, err := s.backend.ListBucket(Bucket, nil, gofakes3.ListBucketPage{})
	require.NoError(s.t, err)
	objects := map[string]string{}
	for _, entry := range list.Contents {
		object, err := s.backend.GetObject(Bucket, entry.Key, nil)
		if gofakes3.HasErrorCode(err, gofakes3.ErrNoSuchKey) {
			continue
		}
		require.NoError(s.t, err)
		data, err := io.ReadAll(object.Contents)
		require.NoError(s.t, err)
		objects[entry.Key] = string(data)
	}
	return objects
}
