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

// checkPageZero refuses to start at page 1 by default if the API has other rows on page 0.
// One that counts from 1 refuses that page, or gives no rows or those of page 1.
func (s *scan) checkPageZero(ctx context.Context, first *page) error {
	if s.Paginate == nil || !s.Paginate.AssumesPageOne() || s.countsFromOne.Load() {
		return nil
	}
	names, err := s.pageZero(ctx)
	if err != nil {
		return err
	}
	firstNames, err := s.nameRows(first)
	if err != nil {
		return err
	}
	if len(names) > 0 && !slices.ContainsFunc(names, func(name item.Hash) bool { return slices.Contains(firstNames, name) }) {
		return fmt.Errorf("%s: page 0 has rows that page 1 lacks; set `start: 0` under paginate if the API counts pages from 0, and otherwise `start: 1`", first.name)
	}
	if first.served > 0 {
		s.countsFromOne.Store(true)
	}
	return nil
}

// pageZero names the rows of page 0. A reply that is no page of rows is a refusal, and names none.
func (s *scan) pageZero(ctx context.Context) ([]item.Hash, error) {
	at := position{Page: 1, Count: 0}
	request, err := s.request(at)
	if err != nil {
		return nil, err
	}
	judge := func(r *reply) error { return s.judge(r, at) }
	// Many servers fail on the negative offset that they make of page 0, so a failure that repeats is a refusal too.
	r, err := s.exchange(ctx, request, min(s.settings.Retries, 1), judge)
	if unavailable(err) {
		r, err = s.exchange(ctx, request, s.settings.Retries, judge)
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
	return s.nameRows(zero)
}

// unavailable reports whether the server did not get to look at a request.
func unavailable(err error) bool {
	if refusal, refused := errors.AsType[*httpclient.StatusError](err); refused {
		return refusal.Status == http.StatusServiceUnavailable || refusal.Status == http.StatusTooManyRequests
	}
	transient, passing := errors.AsType[*retry.Transient](err)
	return passing && transient.Down
}
