package httpsource

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/jetferry/jetferry/internal/paging"
)

// maxBacktracks is how often a scan may go back without then reaching a new page.
const maxBacktracks = 10

// drift is what a scan knows about rows that move between pages. With page numbers or offsets,
// deleting a row moves a later one back onto a page that was already read, where it would be missed.
type drift struct {
	// counted says that pages go by number or offset and are not `stable`, so the scan watches for drift.
	counted bool
	// noOverlap says that the server takes only offsets at which a page begins.
	noOverlap bool
	// moved says that drift was seen.
	moved bool
	// trail holds the positions of the pages before the current one.
	trail []position
	// backtracks counts since the scan last got past the page furthest.
	backtracks, furthest int
}

// readNext reads the page after current. With offsets it begins one row early, so that drift shows with no extra request.
func (s *scan) readNext(ctx context.Context, current *page) (*page, error) {
	at := *current.next
	p, err := s.readPage(ctx, at)
	_, isOutage := errors.AsType[outage](err)
	advanced := err == nil && p.idsHash != current.idsHash
	if !at.Overlaps || advanced || isOutage || ctx.Err() != nil {
		return p, err
	}
	// The server refused the offset, or rounded it down.
	if err == nil {
		p.close()
	}
	s.noOverlap = true
	return s.readPage(ctx, position{Page: at.Page, Position: paging.Position{Count: at.Count + 1}, Rows: at.Rows + 1})
}

// overlapRows returns 1 if next begins with the last row of current, as was asked for, and otherwise 0.
func overlapRows(current, next *page) int {
	if next.at.Overlaps && len(next.ids) > 0 && next.ids[0] == current.last() {
		return 1
	}
	return 0
}

// checkDrift returns nil if next begins where current ended, and otherwise a new reading of current.
func (s *scan) checkDrift(ctx context.Context, current, next *page) (*page, error) {
	onlyPage := current.at.Page == 1 && next.served == 0 && !next.at.Overlaps && s.isShort(current)
	if !s.counted || onlyPage || overlapRows(current, next) > 0 {
		return nil, nil
	}
	return s.rereadIfChanged(ctx, current)
}

// rereadIfChanged reads a page again. It returns nil if no row has moved.
func (s *scan) rereadIfChanged(ctx context.Context, current *page) (*page, error) {
	again, err := s.readPageLike(ctx, current.at, current)
	if err != nil {
		return nil, err
	}
	if s.samePage(again, current) {
		again.close()
		return nil, nil
	}
	return again, nil
}

// isShort reports whether the server has sent a longer page before.
func (s *scan) isShort(p *page) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return p.served < s.longest
}

func (s *scan) noteLength(p *page) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.longest = max(s.longest, p.served)
}

// backtrack goes back from a changed page to one that begins with a known row, and emits the new rows there.
// It returns that page to continue from, or nil if no row can lie between it and next.
func (s *scan) backtrack(ctx context.Context, again, next *page) (back *page, err error) {
	if !s.moved {
		slog.Info("rows moved while the pages were read; looking for those that were passed over", "page", again.name)
	}
	idsAreUnique := s.idField != "" && !s.repeats
	if s.env.IntoArrays && !idsAreUnique {
		again.close()
		return nil, fmt.Errorf("%s: the page changed while the others were read, and its rows have no id to tell which were read already; "+
			"run again, or page by a cursor. If they do stay in place, set `stable: true`", again.name)
	}
	s.moved = true
	s.backtracks++
	if s.backtracks > maxBacktracks {
		again.close()
		return nil, fmt.Errorf("%s: the page has other rows each time, so rows would be missed; have the API sort them by id, "+
			"or page by a cursor. If they do stay in place, set `stable: true`", again.name)
	}
	back = again
	for !s.seen[back.first()] && len(s.trail) > 0 {
		back.close()
		at := s.trail[len(s.trail)-1]
		s.trail = s.trail[:len(s.trail)-1]
		back, err = s.readPage(ctx, at)
		if err != nil {
			return nil, err
		}
	}
	defer back.close()
	joined := back == again && next.served > 0 && (s.seen[next.first()] || slices.Contains(next.ids, back.last()))
	// The same page may now come twice without a loop.
	s.loops = newLoopDetector(back.at, s.Paginate)
	if err := s.emit(back, 0); err != nil || joined {
		return nil, err
	}
	return back, nil
}

// confirmLast reads the last page again, and returns the page to continue from. A deletion and
// an insertion may have cancelled out when the page before it was read again.
func (s *scan) confirmLast(ctx context.Context, last *page) (*page, error) {
	if !s.counted || last.served == 0 || last.at.Overlaps {
		return last, nil
	}
	again, err := s.rereadIfChanged(ctx, last)
	if again == nil {
		return last, err
	}
	return s.backtrack(ctx, again, &page{})
}

// leave records that the scan has moved on from a page.
func (s *scan) leave(p *page) {
	if s.counted {
		s.trail = append(s.trail, p.at)
	}
	if p.at.Page > s.furthest {
		s.furthest, s.backtracks = p.at.Page, 0
	}
}

// rescan reads all pages up to last once more, for rows that moved to a page that was already read.
func (s *scan) rescan(ctx context.Context, last int) error {
	s.noOverlap = true
	for next := new(s.first()); next != nil && next.Page <= last; {
		p, err := s.readPage(ctx, *next)
		if err != nil {
			return err
		}
		err = s.emit(p, 0)
		p.close()
		if err != nil {
			return err
		}
		next = p.next
	}
	return nil
}
