package httpsource

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/paging"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// totals tracks the total number of rows that the pages of one scan report. Resume points store it as JSON.
type totals struct {
	Seen          bool
	Least, Latest int
	// Slack is the sum of all changes to the total, and so how many rows may have come or gone.
	Slack int
}

func (t *totals) add(total int) {
	if !t.Seen {
		*t = totals{Seen: true, Least: total, Latest: total}
	}
	t.Slack += max(total-t.Latest, t.Latest-total)
	t.Least, t.Latest = min(t.Least, total), total
}

// total returns the largest count of rows among the hints.
func total(hints []hint) (largest hint, found bool) {
	for _, h := range hints {
		if h.kind == rowCount && (!found || h.number > largest.number) {
			largest, found = h, true
		}
	}
	return largest, found
}

// checkEnd refuses a last page whose reply says that there is more.
func (s *scan) checkEnd(p *page) error {
	ended := slices.ContainsFunc(p.hints, func(h hint) bool {
		return h.kind == moreFlag && h.value == false || h.kind == lastFlag && h.value == true
	})
	// Report a pointer first, since its remedy says exactly how to page.
	for _, h := range p.hints {
		if !ended && s.leadsToMissedPage(h, p) {
			return s.moreError(p, h, "gives a next page")
		}
	}
	for _, h := range p.hints {
		switch {
		case h.kind == moreFlag && h.value == true, h.kind == lastFlag && h.value == false:
			return s.moreError(p, h, fmt.Sprintf("is %v", h.value))
		case h.kind == pageCount && s.fromStart() && p.rowsToEnd() > 0 && h.number > s.filledPages(p):
			return s.moreError(p, h, fmt.Sprintf("counts %d pages, and %d were read", h.number, s.filledPages(p)))
		}
	}
	if h, found := total(p.hints); found && s.fromStart() && p.rowsToEnd() < s.totals.Least-s.totals.Slack {
		return s.moreError(p, h, fmt.Sprintf("counts %d rows, and %d were read", h.number, p.rowsToEnd()))
	}
	_, linked, _ := paging.FindNext(p.links())
	if !linked || ended || p.served == 0 {
		return nil
	}
	linkHandled := s.Paginate.More != nil || s.mentions("link") || ignores(s.IgnoreHints, "link")
	if !linkHandled {
		return errors.New("the Link header gives a next page, but `paginate` finds none; remove `paginate` to follow that header, " +
			"or add `ignore_hints: [link]` if it leads nowhere")
	}
	return nil
}

// filledPages counts the pages up to p, without the empty page that ends paging by number.
func (s *scan) filledPages(p *page) int {
	if p.served == 0 && s.Paginate.Counts() && s.Paginate.More == nil {
		return p.at.Page - 1
	}
	return p.at.Page
}

// leadsToMissedPage reports whether a hint points to a page that `paginate` does not find.
func (s *scan) leadsToMissedPage(h hint, p *page) bool {
	settings := s.Paginate
	switch {
	case h.kind != nextPointer && h.kind != cursorPointer, blank(h.value):
		return false
	case h.kind == cursorPointer && p.at.Page > 1:
		return false
	case settings == nil:
		return h.kind == nextPointer && p.at.Page == 1 || p.served > 0
	case settings.Counts() && settings.More != nil:
		return p.at.Page == 1 && h.kind == nextPointer && p.served > 0 && !s.mentions(h.path...)
	case settings.More != nil || settings.Counts() || p.at.Page > 1 && p.served == 0:
		// Many APIs give a pointer even on the last page, and each of these marks the end in another way.
		return false
	}
	path, plain := settings.Next.Path()
	if plain {
		_, written := p.envelope.get(path...)
		return h.kind == nextPointer || !written
	}
	return p.at.Page == 1 && !s.mentions(h.path...)
}

// mentions reports whether the text of `next` or `more` has every name in a path, so that the user has considered that hint.
func (s *scan) mentions(path ...string) bool {
	programs := fmt.Sprint(s.Paginate.Next, s.Paginate.More)
	return !slices.ContainsFunc(path, func(name string) bool { return !strings.Contains(programs, name) })
}

// fromStart reports whether the scan began at the source's first row, so that its totals apply.
func (s *scan) fromStart() bool {
	if s.Paginate.Counts() {
		return *s.Paginate.Start <= 1
	}
	_, query, _ := strings.Cut(s.address, "?")
	values, _ := url.ParseQuery(query)
	return s.Paginate == nil || values.Get(s.Paginate.Param) == ""
}

// moreError says that the source has more pages. It leaves out a pointer's value, which may be a token.
func (s *scan) moreError(p *page, h hint, says string) error {
	return fmt.Errorf("the source has more: %s %s. %s. If that is not about paging, add `ignore_hints: [%s]`",
		h, says, s.remedy(p, h), mapping.PathText(h.path[len(h.path)-1:])[1:])
}

func (s *scan) remedy(p *page, h hint) string {
	text, _ := item.Text(h.value)
	pointer := h.kind == nextPointer || h.kind == cursorPointer
	switch settings := s.Paginate; {
	case settings == nil && p.at.Page > 1:
		return "The Link headers end too early; the API may limit how deep it pages, so ask for less at a time"
	case settings != nil && settings.More != nil:
		return fmt.Sprintf("Check `more`, which is `%s`, and `start`", settings.More)
	case pointer && (strings.Contains(text, "://") || strings.HasPrefix(text, "/") || strings.HasPrefix(text, "?")):
		return fmt.Sprintf("Set `paginate: {type: url, next: %s}`", h)
	case pointer:
		return fmt.Sprintf("Set `paginate: {type: cursor, next: %s, param: cursor}`, with the API's own name for the parameter", h)
	case settings == nil && slices.ContainsFunc(p.envelope.fields, isOffset):
		return "Set `paginate` as the API documents it, such as `paginate: {type: offset}`"
	case settings == nil:
		return "Set `paginate` as the API documents it, such as `paginate: {type: page}`"
	case settings.Counts():
		return "Set `start: 0` if the API counts from 0, or `more` if it has empty pages; it may also limit how deep it pages"
	}
	return fmt.Sprintf("Check `next`, since `%s` gives nothing here; the API may also limit how deep it pages", s.Paginate.Next)
}

func isOffset(f field) bool {
	return len(f.path) > 0 && offsetName.MatchString(plainName(f.path[len(f.path)-1]))
}
