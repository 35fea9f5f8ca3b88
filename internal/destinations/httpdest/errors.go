package httpdest

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
)

const ownedRemedy = "if nobody else writes these records, set `owned: true` on the destination, and nothing is read"

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*httpclient.StatusError](err); ok {
		return refusal.Status
	}
	return 0
}

func gone(err error) bool {
	return statusOf(err) == http.StatusNotFound || statusOf(err) == http.StatusGone
}

// calledMissing reports whether `outcome` says that there is no record. At a list or a batch,
// a bare 404 more likely means that the URL is wrong.
func calledMissing(err error) bool {
	refusal, ok := errors.AsType[*httpclient.StatusError](err)
	return ok && refusal.Declared && gone(err)
}

func unsupported(err error) bool {
	return statusOf(err) == http.StatusMethodNotAllowed || statusOf(err) == http.StatusNotImplemented
}

// deny fails one record, and stops the run if every record fails that way.
func deny(category item.Category, format string, args ...any) error {
	return connector.Denied{Failure: item.Fail(category, format, args...)}
}

// classify decides whether a refusal fails one record or stops the run.
func classify(err error) error {
	if _, transient := errors.AsType[*connector.Transient](err); transient {
		return err
	}
	switch statusOf(err) {
	case 0:
		return err
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return fmt.Errorf("the credentials are refused: %w; check auth and headers", err)
	case http.StatusForbidden:
		return deny(item.Rejected, "%v", err)
	}
	return item.Fail(item.Rejected, "%v", err)
}

// classify also stops the run if the operation's URL does not take its method, since no record is to blame for that.
func (o *operation) classify(err error) error {
	if unsupported(err) {
		return fmt.Errorf("%w; check the method and url of %s", err, o.name)
	}
	return classify(err)
}
