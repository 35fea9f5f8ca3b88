package httpsource

import (
	"cmp"
	"fmt"

	"github.com/jetferry/jetferry/internal/item"
)

// maxEmptyPages ends a run of empty pages that all promise more.
const maxEmptyPages = 10_000

// A history notices paging that would never end.
type history struct {
	paginate *Paginate
	// positions gives the number of the page that each stood for.
	positions map[item.Hash]int
	contents  map[item.Hash]sighting
	empty     int
}

type sighting struct{ page, times int }

func newHistory(start position, paginate *Paginate) *history {
	return &history{paginate: paginate, positions: map[item.Hash]int{start.place(): start.Page}, contents: map[item.Hash]sighting{}}
}

func (at position) place() item.Hash {
	return item.HashText(fmt.Sprint(at.URL, at.Cursor, " ", at.Count))
}

func (h *history) add(p *page) error {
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
		// Where the server leads the way, a page may come twice because rows have moved.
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
	if earlier, seen := h.positions[p.next.place()]; seen {
		return fmt.Errorf("%s: the %s of page %d leads back to page %d, so paging would loop; %s", p.name, lead, at.Page, earlier, remedy)
	}
	h.positions[p.next.place()] = p.next.Page
	return nil
}
