package httpsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources"
)

// A page is a reply in which nothing was found wrong. It must be closed.
type page struct {
	*reply
	name string
	at   position
	// next is nil for the last page.
	next *position
	rows sources.Document
	// served is how many rows the server put on the page, before a computed `items` picked from them or took them apart.
	served int
	hints  []hint
	// names has an entry for each row where pages are counted.
	names []item.Hash
	// lineup stands for all the names in their order.
	lineup item.Hash
}

func (p *page) emit(emit func(connector.Row) error) error {
	if p.rows.Emit == nil {
		return nil
	}
	return p.rows.Emit(emit)
}

// rowsToEnd counts the rows from the start of the source to the end of this page.
func (p *page) rowsToEnd() int { return p.at.Rows + max(p.served, p.rows.Count) }

func (p *page) first() (name item.Hash) {
	if len(p.names) > 0 {
		name = p.names[0]
	}
	return name
}

func (p *page) last() (name item.Hash) {
	if len(p.names) > 0 {
		name = p.names[len(p.names)-1]
	}
	return name
}

func (s *scan) page(ctx context.Context, at position) (*page, error) {
	request, err := s.request(at)
	if err != nil {
		return nil, err
	}
	r, err := s.exchange(ctx, request, s.settings.Retries, func(r *reply) error { return s.judge(r, at) })
	if err != nil && at.Page > 1 {
		return nil, fmt.Errorf("page %d: %w", at.Page, err)
	} else if err != nil {
		return nil, err
	}
	p := &page{reply: r, name: httpclient.Describe(r.Request), at: at}
	if at.Page > 1 {
		p.name += fmt.Sprintf(" (page %d)", at.Page)
	}
	if r.empty {
		return p, nil
	}
	if err := s.readRows(ctx, p); err != nil {
		r.close()
		return nil, err
	}
	if err := s.place(p); err != nil {
		r.close()
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	return p, nil
}

// judge gives an error for a reply that is neither a page nor a sure sign that there are no rows.
func (s *source) judge(r *reply, at position) error {
	s.identify(r)
	vouched, err := s.client.JudgeDocument(r.Response, r.preview)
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
		if pastEnd && (missing || refusal.Status == http.StatusBadRequest) {
			return fmt.Errorf("%w; if that is how the API ends its pages, set `more` under paginate", err)
		}
	}
	if err != nil {
		return err
	}
	r.empty = vouched && len(r.head) == 0
	if r.isDocument {
		r.envelope = readEnvelope(r.text(), s.Items)
	}
	complaint := cmp.Or(r.envelope.complaint, s.failure(r.envelope))
	if vouched || complaint == "" {
		return nil
	}
	err = fmt.Errorf("%s: the reply has errors: %s; if its rows are whole all the same, let `outcome` give \"ok\"", httpclient.Describe(r.Request), complaint)
	if wait, throttled := httpclient.Throttle(r.Header); throttled {
		return &retry.Transient{Err: err, After: wait}
	}
	return err
}

// failure gives what a reply says if it calls itself a failure. A reply that is itself the row may have any fields.
func (s *source) failure(e *envelope) string {
	_, isRecord := e.has("id")
	mayBeRow := s.ByKey || s.Items != nil && s.Items.String() == "[.]"
	if isRecord || mayBeRow && !e.listed {
		return ""
	}
	for _, flag := range []string{"ok", "success"} {
		if v, _ := e.has(flag); v == false {
			return cmp.Or(e.failure, fmt.Sprintf("`%s` is false", flag))
		}
	}
	if e.length > 0 {
		return ""
	}
	return e.failure
}

// readRows checks the rows of a page, and finds its hints.
func (s *scan) readRows(ctx context.Context, p *page) (err error) {
	p.hints = findHints(p.envelope, p.Header, s.IgnoreHints, s.related)
	switch {
	case !p.isDocument:
		p.rows, err = s.decode(ctx, p)
	case p.badBytes != nil && p.file == nil:
		return fmt.Errorf("%s: %w", p.name, p.badBytes)
	case s.ByKey:
		p.rows, err = sources.CheckSingle(p.text(), p.name, s.Items)
	case !s.nullIsEmpty(p):
		p.rows, err = sources.CheckDocument(p.text, p.name, s.Items)
	}
	if errors.Is(err, sources.ErrNotJSON) && s.Implied() == "" {
		err = fmt.Errorf("%w; the reply is %q, so check the url and the credentials, or set `format`", err, p.Header.Get("Content-Type"))
	}
	p.served = cmp.Or(p.envelope.length, p.rows.Count)
	if p.isDocument && !p.envelope.listed && p.served == 1 {
		// The reply may itself be the row.
		p.hints = slices.DeleteFunc(p.hints, func(h hint) bool { return s.ByKey || h.kind != moreFlag })
	}
	return err
}

// nullIsEmpty reports whether a reply has null for its rows, as Go writes an empty list, and is a page in all else.
// Beside only a message, or alone on the first page, null may as well be a failure.
func (s *scan) nullIsEmpty(p *page) bool {
	path, plain := sources.PathOf(s.Items)
	if rows, written := p.envelope.has(path...); !plain || !written || rows != nil || !p.envelope.whole {
		return false
	}
	if s.Paginate != nil && s.Paginate.Next != nil {
		next, plain := s.Paginate.Next.Path()
		if _, written := p.envelope.has(next...); plain && written {
			return true
		}
	}
	inBody := func(h hint) bool { return h.path[0] != headersRoot }
	return slices.ContainsFunc(p.hints, inBody) || p.at.Page > 1 && len(p.envelope.fields)+p.envelope.others == 1
}

// place finds what follows a page, and refuses it as the last if there is more.
func (s *scan) place(p *page) (err error) {
	if h, found := total(p.hints); found {
		s.tally.add(h.number)
	}
	s.noteLength(p)
	if p.next, err = s.after(p); err != nil {
		return err
	}
	if p.next == nil {
		err = s.checkEnd(p)
	} else if !s.Stable && s.counts(*p.next) {
		s.counted = true
	}
	if err == nil && s.counted {
		p.names, err = s.nameRows(p)
	}
	for _, name := range p.names {
		p.lineup = p.lineup.With(name)
	}
	if s.counted && s.input.Identify != nil {
		// A page that comes again is a loop even if something in its rows differs each time.
		p.rows.Hash = p.lineup
	}
	return err
}
