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

// A page is a reply that passed its checks. It must be closed.
type page struct {
	*reply
	name string
	at   position
	// next is nil for the last page.
	next *position
	rows sources.Document
	// served is how many rows the server sent, before an `items` expression filtered or split them.
	served int
	hints  []hint
	// ids has the rowID of each row, if the scan watches for drift.
	ids []item.Hash
	// idsHash is the hash of ids, in order.
	idsHash item.Hash
}

func (p *page) emit(emit func(connector.Row) error) error {
	if p.rows.Emit == nil {
		return nil
	}
	return p.rows.Emit(emit)
}

// rowsToEnd counts the rows from the start of the source to the end of this page.
func (p *page) rowsToEnd() int { return p.at.Rows + max(p.served, p.rows.Count) }

func (p *page) first() (id item.Hash) {
	if len(p.ids) > 0 {
		id = p.ids[0]
	}
	return id
}

func (p *page) last() (id item.Hash) {
	if len(p.ids) > 0 {
		id = p.ids[len(p.ids)-1]
	}
	return id
}

// readPage fetches and checks the page at a position.
func (s *scan) readPage(ctx context.Context, at position) (*page, error) {
	return s.readPageLike(ctx, at, nil)
}

// readPageLike is readPage for a page that may equal an earlier one, whose rows then need no decoding.
func (s *scan) readPageLike(ctx context.Context, at position, earlier *page) (*page, error) {
	request, err := s.request(at)
	if err != nil {
		return nil, err
	}
	r, err := s.fetch(ctx, request, s.settings.Retries, func(r *reply) error { return s.checkReply(r, at) })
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
	if earlier != nil && r.sameDocument(earlier.reply) {
		p.ids = earlier.ids
	}
	if err := s.readRows(ctx, p); err != nil {
		r.close()
		return nil, err
	}
	if err := s.findNextPage(p); err != nil {
		r.close()
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	return p, nil
}

// checkReply returns an error unless the reply is a page, or clearly says that there are no rows.
func (s *scan) checkReply(r *reply, at position) error {
	s.detectFormat(r)
	declaredOK, err := s.client.EvaluateDocument(r.Response, r.headText)
	if refusal, refused := errors.AsType[*httpclient.StatusError](err); refused {
		missing := refusal.Status == http.StatusNotFound
		noContent := refusal.Status == http.StatusNoContent && !refusal.Declared
		pastEnd := at.Page > 1 && s.Paginate.Counts()
		byParent := s.related && at.Page == 1 && len(s.Values)+len(s.Parent) > 0
		switch {
		case s.ByKey && at.Page == 1:
			r.empty = missing || noContent
		case byParent, pastEnd:
			// A plain 404 here may be a wrong URL, so only `outcome` can call it empty.
			r.empty = missing && refusal.Declared || noContent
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
	r.empty = declaredOK && len(r.head) == 0
	if r.isDocument {
		r.envelope = readEnvelope(r.text(), s.Items)
	}
	message := cmp.Or(r.envelope.firstError, s.reportedError(r.envelope))
	if declaredOK || message == "" {
		return nil
	}
	err = fmt.Errorf("%s: the reply has errors: %s; if its rows are whole all the same, let `outcome` give \"ok\"", httpclient.Describe(r.Request), message)
	if wait, throttled := httpclient.Throttle(r.Header); throttled {
		return &retry.Transient{Err: err, After: wait}
	}
	return err
}

// reportedError returns the error that a successful reply reports in its body, if any.
// A reply that is itself the row is exempt, since a row may have any fields.
func (s *scan) reportedError(e *envelope) string {
	_, isRecord := e.get("id")
	mayBeRow := s.ByKey || s.Items != nil && s.Items.String() == "[.]"
	if isRecord || mayBeRow && !e.hasList {
		return ""
	}
	for _, flag := range []string{"ok", "success"} {
		if v, _ := e.get(flag); v == false {
			return cmp.Or(e.otherError, fmt.Sprintf("`%s` is false", flag))
		}
	}
	if e.length > 0 {
		return ""
	}
	return e.otherError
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
	if p.isDocument && !p.envelope.hasList && p.served == 1 {
		// The reply may itself be the row.
		p.hints = slices.DeleteFunc(p.hints, func(h hint) bool { return s.ByKey || h.kind != moreFlag })
	}
	return err
}

// nullIsEmpty reports whether null in place of the rows means an empty page, as Go servers write it.
// That needs another sign of paging, since null beside a message, or alone on page 1, may be a failure.
func (s *scan) nullIsEmpty(p *page) bool {
	path, plain := sources.PathOf(s.Items)
	if rows, written := p.envelope.get(path...); !plain || !written || rows != nil || !p.envelope.wellFormed {
		return false
	}
	if s.Paginate != nil && s.Paginate.Next != nil {
		next, plain := s.Paginate.Next.Path()
		if _, written := p.envelope.get(next...); plain && written {
			return true
		}
	}
	inBody := func(h hint) bool { return h.path[0] != headersRoot }
	nullAlone := len(p.envelope.fields)+p.envelope.others == 1
	return slices.ContainsFunc(p.hints, inBody) || p.at.Page > 1 && nullAlone
}

// findNextPage sets p.next, and the row ids that drift detection needs.
// It fails if there is no next page although the reply says that there is more.
func (s *scan) findNextPage(p *page) (err error) {
	if h, found := total(p.hints); found {
		s.totals.add(h.number)
	}
	s.noteLength(p)
	p.next, err = s.nextPosition(p)
	if err != nil {
		return err
	}
	if p.next == nil {
		err = s.checkEnd(p)
	} else if !s.Stable && s.isCounted(*p.next) {
		s.counted = true
	}
	if err == nil && s.counted && p.ids == nil {
		p.ids, err = s.rowIDs(p)
	}
	for _, id := range p.ids {
		p.idsHash = p.idsHash.With(id)
	}
	if s.counted && s.env.Identify != nil {
		// A page with the same identities is a loop, even if other fields differ each time.
		p.rows.Hash = p.idsHash
	}
	return err
}

// checkPageZero fails if the scan assumed that pages count from 1, and page 0 has other rows.
// An API that counts from 1 refuses page 0, or answers with no rows or with those of page 1.
func (s *scan) checkPageZero(ctx context.Context, first *page) error {
	if s.Paginate == nil || !s.Paginate.AssumesPageOne || s.countsFromOne.Load() {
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
	at := position{Page: 1}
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
