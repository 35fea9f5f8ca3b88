package httpsource

import (
	"cmp"
	"fmt"

	"github.com/jetferry/jetferry/internal/item"
)

// maxEmptyPages is how many empty pages in a row may each say that there is more.
const maxEmptyPages = 10_000

// A loopDetector notices paging that would never end.
type loopDetector struct {
	paginate *Paginate
	// positions holds the page number of each position so far, and contents each page's rows by their hash.
	positions map[item.Hash]int
	contents  map[item.Hash]occurrences
	empty     int
}

type occurrences struct{ page, times int }

func newLoopDetector(start position, paginate *Paginate) *loopDetector {
	return &loopDetector{paginate: paginate, positions: map[item.Hash]int{start.hash(): start.Page}, contents: map[item.Hash]occurrences{}}
}

func (at position) hash() item.Hash {
	return item.HashText(fmt.Sprint(at.URL, at.Cursor, " ", at.Count))
}

// add records a page, and fails if paging on from it would loop.
func (h *loopDetector) add(p *page) error {
	at := p.at
	lead, remedy := "next link", "the server's links are at fault"
	if h.paginate != nil && h.paginate.Type != PageByURL {
		lead, remedy = "next "+string(h.paginate.Type), fmt.Sprintf("check paginate, and that the API knows %q", cmp.Or(h.paginate.Param, "$cursor"))
	}
	h.empty++
	if p.rows.Count > 0 {
		h.empty = 0
		seen := h.contents[p.rows.Hash]
		seen.page, seen.times = cmp.Or(seen.page, at.Page), seen.times+1
		h.contents[p.rows.Hash] = seen
		// With cursors or links, the same rows may come twice because rows have moved, so allow one repeat.
		counts := h.paginate != nil && h.paginate.Counts()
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
