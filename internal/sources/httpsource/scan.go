package httpsource

import (
	"cmp"
	"context"
	"crypto/cipher"
	"fmt"

	"github.com/jetferry/jetferry/internal/paging"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A scan reads one query of an endpoint, page by page.
type scan struct {
	*endpoint
	*Config
	connector.Query
	// address is the URL with its placeholders filled in.
	address string
	out     func(connector.Row) error
	aead    cipher.AEAD
	loops   *loopDetector
	totals  totals
	drift
	seenRows
}

func (s *scan) run(ctx context.Context) (err error) {
	s.aead, err = s.resumeCipher()
	if err != nil {
		return err
	}
	current, err := s.begin(ctx)
	if err != nil {
		return err
	}
	current, err = s.toEnd(ctx, current)
	if err != nil {
		return err
	}
	current, err = s.confirmLast(ctx, current)
	if err != nil {
		return err
	}
	// The last page may no longer be the last.
	current, err = s.toEnd(ctx, current)
	if err != nil {
		return err
	}
	if s.moved {
		return s.rescan(ctx, current.at.Page)
	}
	return nil
}

// toEnd emits the pages after current, and returns the last.
func (s *scan) toEnd(ctx context.Context, current *page) (_ *page, err error) {
	for err == nil && current.next != nil {
		current, err = s.advance(ctx, current)
	}
	return current, err
}

// begin emits the first page of this scan, and returns it.
func (s *scan) begin(ctx context.Context) (*page, error) {
	if s.Resume != "" {
		return s.resume(ctx)
	}
	s.loops = newLoopDetector(s.first(), s.Paginate)
	p, err := s.readPage(ctx, s.first())
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := s.loops.add(p); err != nil {
		return nil, err
	}
	if err := s.checkPageZero(ctx, p); err != nil {
		return nil, err
	}
	return p, s.emit(p, 0)
}

// advance emits and returns the page after current, or an earlier page if rows have moved.
func (s *scan) advance(ctx context.Context, current *page) (*page, error) {
	next, err := s.readNext(ctx, current)
	if err != nil {
		return nil, err
	}
	defer next.close()
	again, err := s.checkDrift(ctx, current, next)
	if err != nil {
		return nil, err
	}
	if again != nil {
		if back, err := s.backtrack(ctx, again, next); back != nil || err != nil {
			return back, err
		}
	}
	if err := s.loops.add(next); err != nil {
		return nil, err
	}
	s.leave(current)
	return next, s.emit(next, overlapRows(current, next))
}

// emit passes on the rows of a page, except the first skip, and then marks the page's end.
func (s *scan) emit(p *page, skip int) error {
	index := 0
	err := p.emit(func(row connector.Row) error {
		index++
		if index <= skip {
			return nil
		}
		if s.counted {
			// Until rows have moved, a repeat is a duplicate in the source, and must be reported as one.
			if repeat := s.markSeen(row, p.ids[index-1]); repeat && s.moved {
				return nil
			}
		}
		return s.out(row)
	})
	if err != nil {
		return err
	}
	end := connector.Row{PageEnd: true}
	// Once rows have moved there is no resume point, since only this scan knows what it must read again.
	if p.next != nil && !s.moved {
		end.Resume = s.seal(resumePoint{At: p.at, Next: *p.next, Served: p.served, Lineup: p.idsHash, Last: p.last(), Counted: s.counted, Tally: s.totals})
	}
	return s.out(end)
}

// maxEmptyPages is how many empty pages in a row may each say that there is more.
const maxEmptyPages = 10_000

// A loopDetector notices paging that would never end.
type loopDetector struct {
	paginate *paging.Settings
	// positions holds the page number of each position so far, and contents each page's rows by their hash.
	positions map[item.Hash]int
	contents  map[item.Hash]occurrences
	empty     int
}

type occurrences struct{ page, times int }

func newLoopDetector(start position, paginate *paging.Settings) *loopDetector {
	return &loopDetector{paginate: paginate, positions: map[item.Hash]int{start.hash(): start.Page}, contents: map[item.Hash]occurrences{}}
}

func (at position) hash() item.Hash {
	return item.HashText(fmt.Sprint(at.URL, at.Cursor, " ", at.Count))
}

// add records a page, and fails if paging on from it would loop.
func (h *loopDetector) add(p *page) error {
	at := p.at
	lead, remedy := "next link", "the server's links are at fault"
	if h.paginate != nil && h.paginate.Type != paging.ByURL {
		lead, remedy = "next "+string(h.paginate.Type), fmt.Sprintf("check paginate, and that the API knows %q", cmp.Or(h.paginate.Param, "$cursor"))
	}
	h.empty++
	if p.rows.Count > 0 {
		h.empty = 0
		seen := h.contents[p.rows.Hash]
		seen.page, seen.times = cmp.Or(seen.page, at.Page), seen.times+1
		h.contents[p.rows.Hash] = seen
		// With cursors or links, the same rows may come twice because rows have moved, so allow one repeat.
		counts := h.paginate.Counts()
		if counts && seen.times > 1 || seen.times > 2 && p.next != nil {
			if counts {
				remedy += "; if it repeats its last page, set `more`"
			}
			return fmt.Errorf("%s: page %d has the same rows as page %d, so paging would loop; %s", p.name, at.Page, seen.page, remedy)
		}
	}
	if p.next == nil {
		return nil
	}
	if h.empty >= maxEmptyPages {
		return fmt.Errorf("%s: %d pages in a row are empty and promise more, so paging would loop; %s", p.name, h.empty, remedy)
	}
	if earlier, seen := h.positions[p.next.hash()]; seen {
		return fmt.Errorf("%s: the %s of page %d leads back to page %d, so paging would loop; %s", p.name, lead, at.Page, earlier, remedy)
	}
	h.positions[p.next.hash()] = p.next.Page
	return nil
}
