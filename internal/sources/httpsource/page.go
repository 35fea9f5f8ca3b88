package httpsource

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources"
)

// A page is a reply in which nothing was found wrong.
type page struct {
	reply *reply
	rows  sources.Document
	// next is nil for the last page.
	next *position
}

// emit passes on the rows, and closes the reply.
func (p page) emit(emit func(sources.Row) error) error {
	defer p.reply.close()
	if p.rows.Count == 0 {
		return nil
	}
	return p.rows.Emit(emit)
}

func (s *source) page(ctx context.Context, at position, history *history) (page, error) {
	request, err := s.request(at)
	if err != nil {
		return page{}, err
	}
	r, err := s.exchange(ctx, request, func(r *reply) error { return s.judge(r, at) })
	if err != nil && at.Page > 1 {
		return page{}, fmt.Errorf("page %d: %w", at.Page, err)
	} else if err != nil {
		return page{}, err
	}
	p, err := s.parse(r, at, history)
	if err != nil {
		r.close()
	}
	return p, err
}

// judge gives an error for a reply that is neither a page nor a sure sign that there are no rows.
func (s *source) judge(r *reply, at position) error {
	vouched, err := s.client.JudgeDocument(r.Response, r.head)
	if refusal, refused := errors.AsType[*httpclient.StatusError](err); refused {
		missing, pastEnd := refusal.Status == http.StatusNotFound, at.Page > 1 && s.Paginate != nil && s.Paginate.Counts()
		switch {
		case s.ByKey && at.Page == 1:
			r.empty = missing || refusal.Status == http.StatusNoContent && !refusal.Declared
		case s.related && at.Page == 1 && len(s.Values)+len(s.Parent) > 0, pastEnd:
			r.empty = missing && refusal.Declared || refusal.Status == http.StatusNoContent && !refusal.Declared
		}
		if r.empty {
			return nil
		}
		if refusal.Status == http.StatusNotFound && pastEnd {
			return fmt.Errorf("%w; if that is how the API ends its pages, set `more` under paginate", err)
		}
	}
	if err != nil || vouched {
		r.empty = vouched && len(r.head) == 0
		return err
	}
	if s.Items != nil {
		if path, _ := s.Items.Path(); len(path) > 0 && path[0] == "errors" {
			return nil
		}
	}
	complaint, complains := r.complaint()
	if !complains {
		return nil
	}
	err = fmt.Errorf("%s: the reply has errors: %s; if its rows are whole all the same, let `outcome` give \"ok\"", httpclient.Describe(r.Request), complaint)
	if wait, throttled := httpclient.Throttle(r.Header); throttled {
		return &retry.Transient{Err: err, After: wait}
	}
	return err
}

func (s *source) parse(r *reply, at position, history *history) (p page, err error) {
	if p.reply = r; r.empty {
		return p, nil
	}
	name := httpclient.Describe(r.Request)
	if at.Page > 1 {
		name += fmt.Sprintf(" (page %d)", at.Page)
	}
	if s.ByKey {
		p.rows, err = sources.CheckSingle(r.open(), name, s.Items)
	} else {
		p.rows, err = sources.CheckDocument(r.open, name, s.Items)
	}
	if err != nil {
		return p, err
	}
	if p.next, err = s.after(at, r, p.rows.Count); err == nil {
		err = history.add(at, p)
	}
	if err != nil {
		return p, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}
