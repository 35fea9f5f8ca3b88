package s3

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/s3/s3test"
	"github.com/jetferry/jetferry/internal/testserver"
)

func open(t *testing.T, path string, o Options) *Bucket {
	l, err := Parse(path)
	require.NoError(t, err)
	b := Open(l, o)
	t.Cleanup(b.Close)
	return b
}

func put(ctx context.Context, b *Bucket, key, text string, h Headers) error {
	sum := md5.Sum([]byte(text))
	return b.Put(ctx, key, io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), sum[:], h)
}

func TestParse(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_S3", "")
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1/")
	for path, address := range map[string]string{
		"s3://b":                           "s3://b/ at http://127.0.0.1:1",
		"s3://b/a%20b/?.csv":               "s3://b/a%20b/?.csv at http://127.0.0.1:1",
		"s3://b/{id}#?.json?region=r":      "s3://b/{id}#?.json at http://127.0.0.1:1",
		"s3://b?endpoint=http://127.0.0.1": "s3://b/ at http://127.0.0.1",
	} {
		l, err := Parse(path)
		require.NoError(t, err)
		assert.Equal(t, address, l.Address())
	}
	for _, path := range []string{"s3://", "s3://me:hunter2@b/k", "s3://{b}/k", "s3://b/k?endpoint=host", "s3://b/k?endpoint=http://me:hunter2@host"} {
		_, err := Parse(path)
		require.Error(t, err, path)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestKeysStayAsWritten(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	b := open(t, server.URL(""), Options{})
	for _, key := range []string{"a b+c", "é/*?#", "a%2Fb", "a../b", "__0x2f__"} {
		require.NoError(t, put(ctx, b, key, key, Headers{ContentType: new("text/x")}))
		listed, err := b.List(ctx, "")
		require.NoError(t, err)
		require.Len(t, listed, 1)
		require.NoError(t, b.Copy(ctx, listed[0], "copy"))
		assert.Equal(t, map[string]string{key: key, "copy": key}, server.Objects())
		object, err := b.Stat(ctx, "copy")
		require.NoError(t, err)
		assert.Equal(t, "text/x", *object.Headers.ContentType)
		for _, gone := range []string{key, key, "copy"} {
			require.NoError(t, b.Delete(ctx, gone))
		}
		_, err = b.Stat(ctx, key)
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestListFollowsPagesAtTheEndpointInTheEnvironment(t *testing.T) {
	server := s3test.Start(t)
	t.Setenv("AWS_ENDPOINT_URL", server.Endpoint)
	server.Put("other", nil)
	for i := range 1001 {
		server.Put(fmt.Sprint("in/", i), nil)
	}
	listed, err := open(t, "s3://test", Options{}).List(t.Context(), "in/")
	require.NoError(t, err)
	assert.Len(t, listed, 1001)
}

func TestObjectsPastTheLimitOfOneRequestTravelInParts(t *testing.T) {
	server, ctx := s3test.Start(t), t.Context()
	b := open(t, server.URL(""), Options{})
	b.maxSingle = 1 << 20
	text := strings.Repeat("0123456789abcdefg", 1<<20)
	require.NoError(t, put(ctx, b, "a../big", text, Headers{CacheControl: new("no-cache"), ContentType: new("text/x")}))
	require.NoError(t, b.Copy(ctx, Object{Key: "a../big", Size: int64(len(text))}, "copy"))
	assert.True(t, server.Objects()["copy"] == text)
	object, err := b.Stat(ctx, "copy")
	require.NoError(t, err)
	assert.Equal(t, "text/x", *object.Headers.ContentType)
}

func TestAMissingBucketIsNotAMissingObject(t *testing.T) {
	b := open(t, "s3://absent?endpoint="+s3test.Start(t).Endpoint, Options{})
	_, statErr := b.Stat(t.Context(), "k")
	_, listErr := b.List(t.Context(), "")
	for _, err := range []error{statErr, listErr, b.Delete(t.Context(), "k")} {
		assert.ErrorContains(t, err, "create the bucket")
		assert.NotErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestErrorsAreClassified(t *testing.T) {
	server := s3test.Start(t)
	b := open(t, server.URL(""), Options{})
	for _, c := range []struct {
		status            int
		code              string
		object, transient bool
	}{
		{403, "AccessDenied", true, false}, {400, "KeyTooLongError", true, false},
		{403, "InvalidAccessKeyId", false, false}, {301, "Moved", false, false},
		{503, "SlowDown", false, true}, {429, "", false, true},
	} {
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(c.status)
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", c.code)
		})
		err := put(t.Context(), b, "k", "v", Headers{})
		require.ErrorContains(t, err, "write s3://test/k")
		_, object := errors.AsType[*Error](err)
		_, transient := errors.AsType[*retry.Transient](err)
		assert.Equal(t, []bool{c.object, c.transient}, []bool{object, transient}, err)
	}
}

func TestBrokenExchangesAreTransient(t *testing.T) {
	testserver.Each(t, func(t *testing.T) {
		server := s3test.Start(t)
		transient := func(err error) *retry.Transient {
			found, ok := errors.AsType[*retry.Transient](err)
			require.True(t, ok, err)
			return found
		}

		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "<ListBucketResult>")
		})
		b := open(t, server.URL(""), Options{})
		body, _, err := b.Read(t.Context(), "k")
		require.NoError(t, err)
		_, err = io.ReadAll(body)
		assert.False(t, transient(err).Unsure)
		require.NoError(t, body.Close())
		_, err = b.List(t.Context(), "")
		assert.False(t, transient(err).Down)

		server.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
		err = open(t, server.URL(""), Options{Timeout: 50 * time.Millisecond}).Delete(t.Context(), "k")
		assert.ErrorContains(t, transient(err), "timeout of 50ms")

		_, err = open(t, "s3://test?endpoint="+testserver.Unreachable(t), Options{}).Stat(t.Context(), "k")
		assert.True(t, transient(err).Down)
	})
}

func TestNothingIsWrittenWithoutAPermit(t *testing.T) {
	server, lapsed := s3test.Start(t), errors.New("lapsed")
	b := open(t, server.URL(""), Options{Permit: func(context.Context) error { return lapsed }})
	assert.ErrorIs(t, put(t.Context(), b, "k", "v", Headers{}), lapsed)
	assert.Empty(t, server.Objects())
}

func TestBadSettingsNameTheirRemedy(t *testing.T) {
	server := s3test.Start(t)
	for params, message := range map[string]string{
		"regoin=x":                  `unknown query parameter "regoin"`,
		"fips=maybe":                `invalid value for "fips"`,
		"ssetype=rot13":             `"aws:kms"`,
		"role=admin":                "must be an ARN",
		"role_duration=1h":          "need the parameter role",
		"role=arn:r&anonymous=true": "cannot be used with anonymous",
	} {
		_, err := open(t, server.URL("")+"&"+params, Options{}).List(t.Context(), "")
		assert.ErrorContains(t, err, message)
	}
}

func TestParametersReachTheRequest(t *testing.T) {
	server := s3test.Start(t)
	headers := make(chan http.Header, 1)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost {
			assert.Equal(t, "outside", r.FormValue("ExternalId"))
			fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role-id</AccessKeyId><SecretAccessKey>s</SecretAccessKey>`+
				`<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
			return
		}
		headers <- r.Header.Clone()
		next.ServeHTTP(w, r)
	})
	t.Setenv("AWS_ENDPOINT_URL_STS", server.Endpoint)
	sent := func(params string) http.Header {
		require.NoError(t, put(t.Context(), open(t, server.URL("")+params, Options{}), "k", "v", Headers{}))
		return <-headers
	}
	assert.Regexp(t, `dummy-id/\d+/eu-west-1/s3`, sent("&region=eu-west-1").Get("Authorization"))
	assert.Empty(t, sent("&anonymous=true").Get("Authorization"))
	assert.Contains(t, sent("&role=arn:aws:iam::1:role/r&role_external_id=outside").Get("Authorization"), "role-id/")
	encrypted := sent("&ssetype=AWS:KMS&kmskeyid=key")
	assert.Equal(t, "aws:kms", encrypted.Get("X-Amz-Server-Side-Encryption"))
	assert.Equal(t, "key", encrypted.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"))
}
