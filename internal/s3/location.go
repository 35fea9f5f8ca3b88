// Package s3 is the S3 that sources and destinations share. It tries each request
// once, and marks with *retry.Transient the errors that are worth another try.
package s3

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"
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

// Parse reads a location. Its parameters are those of gocloud.dev's s3blob.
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
	if endpoint := l.endpoint(); endpoint != "" {
		if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
			return Location{}, errors.New("the S3 endpoint (?endpoint= or AWS_ENDPOINT_URL) must start with http:// or https:// and hold no credentials")
		}
	}
	return l, nil
}

func (l Location) endpoint() string {
	return strings.TrimRight(cmp.Or(l.query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")), "/")
}

// String shows the location without its parameters.
func (l Location) String() string { return scheme + l.Bucket + "/" + l.Key }

// Address tells the location from the same bucket and key at another endpoint.
func (l Location) Address() string {
	if endpoint := l.endpoint(); endpoint != "" {
		return l.String() + " at " + endpoint
	}
	return l.String()
}
