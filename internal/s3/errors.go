package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// An Error is a refusal that may concern one object alone. It is fs.ErrNotExist for a missing
// object, and fs.ErrPermission for a denied one. What is wrong with the whole bucket or with
// the credentials is a plain error.
type Error struct {
	kind    error
	message string
}

func (e *Error) Error() string { return e.message }
func (e *Error) Unwrap() error { return e.kind }

const (
	checkCredentials = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	checkRegion      = "set AWS_REGION to the bucket's region, or add ?region= to the path"
)

// remedies holds the error codes that affect every object in the bucket.
var remedies = map[string]string{
	"NoSuchBucket":                 "create the bucket, or check its name and the endpoint",
	"InvalidBucketName":            "check the bucket's name",
	"InvalidAccessKeyId":           checkCredentials,
	"SignatureDoesNotMatch":        checkCredentials,
	"ExpiredToken":                 checkCredentials,
	"InvalidToken":                 checkCredentials,
	"AuthorizationHeaderMalformed": checkRegion,
	"PermanentRedirect":            checkRegion,
	"RequestTimeTooSkewed":         "set this machine's clock",
}

func (b *Bucket) classify(operation, key string, err error) error {
	if err == nil {
		return nil
	}
	subject := operation + " " + scheme + b.name + "/" + item.Shorten(key, 200)
	if r, ok := errors.AsType[transportError](err); ok {
		return fmt.Errorf("%s: %w", subject, r.error)
	}
	if t, ok := errors.AsType[*retry.Transient](err); ok {
		return fmt.Errorf("%s: %w", subject, t)
	}
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case strings.Contains(err.Error(), "get identity:"): // The SDK has no type for this.
		return fmt.Errorf("%s: found no usable credentials; %s, or add ?anonymous=true for a public bucket (%s)", subject, checkCredentials, item.Shorten(err.Error(), 400))
	case !ok:
		return fmt.Errorf("%s: %w", subject, err)
	}

	status := reply.HTTPStatusCode()
	code, detail := "", http.StatusText(status)
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code, detail = api.ErrorCode(), cmp.Or(api.ErrorMessage(), detail)
	}
	message := item.Shorten(fmt.Sprintf("%s: %d %s: %s", subject, status, code, strings.TrimSuffix(detail, ".")), 600)
	switch {
	case remedies[code] != "":
		return errors.New(message + "; " + remedies[code])
	case status/100 == 3:
		return errors.New(message + "; " + checkRegion)
	case status == http.StatusNotFound:
		return &Error{fs.ErrNotExist, subject + ": there is no such object"}
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		return &Error{fs.ErrPermission, message + "; check the credentials and the bucket's policy"}
	case status == http.StatusTooManyRequests, code == "RequestTimeout", code == "BadDigest", code == "OperationAborted":
		return &retry.Transient{Err: errors.New(message)}
	case status >= 500 && status != http.StatusNotImplemented, status/100 == 2: // A copy can fail after its 200.
		gateway := status == http.StatusBadGateway || status == http.StatusGatewayTimeout
		return &retry.Transient{Err: errors.New(message), Unsure: true, Interrupted: gateway}
	}
	return &Error{nil, message}
}
