package httpsource

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// checkPageZero fails if the scan assumed that pages count from 1, and page 0 has other rows.
// An API that counts from 1 refuses page 0, or answers with no rows or with those of page 1.
func (s *scan) checkPageZero(ctx context.Context, first *page) error {
	if s.Paginate == nil || !s.Paginate.AssumesPageOne() || s.countsFromOne.Load() {
		return nil
	}
	ids, err := s.pageZero(ctx)
	if err != nil {
		return err
	}
	firstIDs, err := s.rowIDs(first)
	if err != nil {
		return err
	}
	if len(ids) > 0 && !slices.ContainsFunc(ids, func(id item.Hash) bool { return slices.Contains(firstIDs, id) }) {
		return fmt.Errorf("%s: page 0 has rows that page 1 lacks; set `start: 0` under paginate if the API counts pages from 0, and otherwise `start: 1`", first.name)
	}
	if first.served > 0 {
		s.countsFromOne.Store(true)
	}
	return nil
}

// pageZero returns the row ids of page 0, or none if the API refuses that page or sends no rows.
func (s *scan) pageZero(ctx context.Context) ([]item.Hash, error) {
	at := position{Page: 1, Count: 0}
	request, err := s.request(at)
	if err != nil {
		return nil, err
	}
	check := func(r *reply) error { return s.checkReply(r, at) }
	// Many servers turn page 0 into a negative offset and fail, so a failure that repeats once counts as a refusal.
	r, err := s.fetch(ctx, request, min(s.settings.Retries, 1), check)
	if unavailable(err) {
		r, err = s.fetch(ctx, request, s.settings.Retries, check)
	}
	switch {
	case unavailable(err):
		return nil, err
	case err != nil:
		return nil, ctx.Err()
	}
	defer r.close()
	zero := &page{reply: r, at: at}
	if s.readRows(ctx, zero) != nil {
		return nil, ctx.Err()
	}
	return s.rowIDs(zero)
}

// unavailable reports whether the server was down or busy, and so did not look at the request.
func unavailable(err error) bool {
	if refusal, refused := errors.AsType[*httpclient.StatusError](err); refused {
		return refusal.Status == http.StatusServiceUnavailable || refusal.Status == http.StatusTooManyRequests
	}
	transient, isTransient := errors.AsType[*retry.Transient](err)
	return isTransient && transient.Down
}
