package s3

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/jetferry/jetferry/internal/httpclient"
)

const scheme = "s3://"

var (
	bucketName = regexp.MustCompile(`^[\w.-]+$`)
	// A ? that no parameter follows belongs to the key, as in a glob.
	parameters = regexp.MustCompile(`\?\w+=[^?]*$`)
)

// IsURL reports whether a path names a place in a bucket.
func IsURL(path string) bool { return strings.HasPrefix(path, scheme) }

// A Location is a parsed s3://bucket/key?parameters.
type Location struct {
	Bucket string
	// Key is exactly as written, with any glob or {field}. It is not percent-decoded.
	Key   string
	query url.Values
}

// Parse reads a location. Of its parameters, it checks only the endpoint; the first request checks the others.
func Parse(path string) (Location, error) {
	rest, ok := strings.CutPrefix(path, scheme)
	query := parameters.FindString(rest)
	name, key, _ := strings.Cut(strings.TrimSuffix(rest, query), "/")
	if !ok || !bucketName.MatchString(name) {
		return Location{}, errors.New("an S3 path must look like s3://bucket/key; credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	values, err := url.ParseQuery(strings.TrimPrefix(query, "?"))
	if err != nil {
		return Location{}, errors.New("the parameters of an S3 path must look like ?region=eu-west-1&endpoint=https://host")
	}
	l := Location{Bucket: name, Key: key, query: values}
	if endpoint := l.endpoint(); endpoint != "" && !validEndpoint(endpoint) {
		return Location{}, errors.New("the S3 endpoint (?endpoint= or AWS_ENDPOINT_URL) must start with http:// or https:// and hold no credentials")
	}
	return l, nil
}

func validEndpoint(endpoint string) bool {
	u, err := httpclient.ParseURL(endpoint)
	return err == nil && u.User == nil
}

func (l Location) endpoint() string {
	return strings.TrimRight(cmp.Or(l.query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")), "/")
}

// String shows the location without its parameters.
func (l Location) String() string { return scheme + l.Bucket + "/" + l.Key }

// Address is String with the endpoint, since another server may have the same bucket and key.
func (l Location) Address() string {
	if endpoint := l.endpoint(); endpoint != "" {
		return l.String() + " at " + endpoint
	}
	return l.String()
}
