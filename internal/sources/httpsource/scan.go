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
	out     func(connector.Row) error
	seal    seal
	history *history
	tally   tally
	shifts
	naming
}

func (s *source) Read(ctx context.Context, emit func(connector.Row) error) error {
	seal, err := s.sealer(s.first())
	if err != nil {
		return err
	}
	scan := &scan{source: s, out: emit, seal: seal, naming: naming{seen: map[item.Hash]bool{}}}
	current, err := scan.begin(ctx)
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context, *page) (*page, error){scan.toEnd, scan.confirmLast, scan.toEnd} {
		if current, err = step(ctx, current); err != nil {
			return err
		}
	}
	if scan.moved {
		return scan.sweep(ctx, current.at.Page)
	}
	return nil
}

// toEnd emits the pages after current, and gives the last.
func (s *scan) toEnd(ctx context.Context, current *page) (_ *page, err error) {
	for err == nil && current.next != nil {
		current, err = s.advance(ctx, current)
	}
	return current, err
}

// begin emits the first page of this scan, and gives it.
func (s *scan) begin(ctx context.Context) (*page, error) {
	if s.Resume != "" {
		return s.resume(ctx)
	}
	s.history = newHistory(s.first(), s.Paginate)
	p, err := s.page(ctx, s.first())
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := s.history.add(p); err != nil {
		return nil, err
	}
	if err := s.checkPageZero(ctx, p); err != nil {
		return nil, err
	}
	return p, s.emit(p, 0)
}

func (s *scan) resume(ctx context.Context) (*page, error) {
	point, err := s.seal.open(s.Resume)
	if err != nil {
		return nil, err
	}
	s.history, s.tally, s.trail = newHistory(point.Next, s.Paginate), point.Tally, []position{s.first()}
	s.counted = point.Counted
	before := &page{at: point.At, next: &point.Next, served: point.Served, lineup: point.Lineup, names: []item.Hash{point.Last}}
	p, err := s.following(ctx, before)
	if err == nil {
		defer p.close()
		err = s.checkResumed(ctx, before, p)
	}
	if _, passing := errors.AsType[outage](err); err != nil && !passing && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: %w", connector.ErrCannotResume, err)
	} else if err != nil {
		return nil, err
	}
	if err := s.history.add(p); err != nil {
		return nil, err
	}
	return p, s.emit(p, repeated(before, p))
}

// advance emits the page after current, or an earlier one again if rows have moved, and gives it.
func (s *scan) advance(ctx context.Context, current *page) (*page, error) {
	next, err := s.following(ctx, current)
	if err != nil {
		return nil, err
	}
	defer next.close()
	again, err := s.shifted(ctx, current, next)
	if err != nil {
		return nil, err
	}
	if again != nil {
		if back, err := s.mend(ctx, again, next); back != nil || err != nil {
			return back, err
		}
	}
	if err := s.history.add(next); err != nil {
		return nil, err
	}
	s.passed(current)
	return next, s.emit(next, repeated(current, next))
}

// emit passes on the rows of a page after the first skip, and then its end.
func (s *scan) emit(p *page, skip int) error {
	index := 0
	err := p.emit(func(row connector.Row) error {
		index++
		if index <= skip || s.counted && !s.note(row, p.names[index-1]) {
			return nil
		}
		return s.out(row)
	})
	if err != nil {
		return err
	}
	end := connector.Row{PageEnd: true}
	// Once rows have moved, only this scan knows what it has yet to look at again.
	if p.next != nil && !s.moved {
		end.Resume = s.seal.close(resumePoint{At: p.at, Next: *p.next, Served: p.served, Lineup: p.lineup, Last: p.last(), Counted: s.counted, Tally: s.tally})
	}
	return s.out(end)
}
