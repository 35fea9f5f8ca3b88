package httpsource

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A scan is one reading of a source, page by page.
type scan struct {
	*source
	out    func(connector.Row) error
	codec  resumeCodec
	loops  *loopDetector
	totals totals
	drift
	seenRows
}

func (s *source) Read(ctx context.Context, emit func(connector.Row) error) error {
	codec, err := s.newResumeCodec(s.first())
	if err != nil {
		return err
	}
	scan := &scan{source: s, out: emit, codec: codec, seenRows: seenRows{seen: map[item.Hash]bool{}}}
	current, err := scan.begin(ctx)
	if err != nil {
		return err
	}
	current, err = scan.toEnd(ctx, current)
	if err != nil {
		return err
	}
	current, err = scan.confirmLast(ctx, current)
	if err != nil {
		return err
	}
	// The last page may no longer be the last.
	current, err = scan.toEnd(ctx, current)
	if err != nil {
		return err
	}
	if scan.moved {
		return scan.rescan(ctx, current.at.Page)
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

func (s *scan) resume(ctx context.Context) (*page, error) {
	point, err := s.codec.decode(s.Resume)
	if err != nil {
		return nil, err
	}
	s.loops, s.totals, s.trail = newLoopDetector(point.Next, s.Paginate), point.Tally, []position{s.first()}
	s.counted = point.Counted
	before := &page{at: point.At, next: &point.Next, served: point.Served, idsHash: point.Lineup, ids: []item.Hash{point.Last}}
	p, err := s.readNext(ctx, before)
	if err == nil {
		defer p.close()
		err = s.checkResumed(ctx, before, p)
	}
	if _, isOutage := errors.AsType[outage](err); isOutage || err != nil && ctx.Err() != nil {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", connector.ErrCannotResume, err)
	}
	if err := s.loops.add(p); err != nil {
		return nil, err
	}
	return p, s.emit(p, overlapRows(before, p))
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
		end.Resume = s.codec.encode(resumePoint{At: p.at, Next: *p.next, Served: p.served, Lineup: p.idsHash, Last: p.last(), Counted: s.counted, Tally: s.totals})
	}
	return s.out(end)
}
