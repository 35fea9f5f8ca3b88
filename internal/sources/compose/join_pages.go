package compose

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// A page that is longer than this is joined in parts.
const (
	partRows  = 1000
	partBytes = 16 << 20
)

// readJoined applies the joins to the items. report is Scope.Joined.
func readJoined(ctx context.Context, items sources.Reader, joins []join, report func(item.Hash) error, emit func(connector.Row) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	var loading errgroup.Group
	p := &pageJoiner{joins: joins, emit: emit}
	var whole []*wholeJoin
	p.loaded = sync.OnceValue(func() error {
		if err := loading.Wait(); err != nil || report == nil {
			return err
		}
		var digest item.Hash
		for _, c := range whole {
			digest = digest.With(item.HashText(fmt.Sprint(c.sums)))
		}
		return report(digest)
	})
	for _, join := range joins {
		switch {
		case join.Uses(connector.Key):
			p.matchers, p.buffersPage = append(p.matchers, newJoinByKey(join).match), true
		case join.Uses(connector.Keys):
			p.matchers, p.buffersPage = append(p.matchers, join.matchInGroups), true
		default:
			c := &wholeJoin{join: join}
			defer c.close()
			whole = append(whole, c)
			p.matchers, p.buffersPage = append(p.matchers, c.match), p.buffersPage || join.Missing == definition.MissingFailsSource
			loading.Go(func() error {
				if err := c.load(ctx); err != nil {
					stop(join.blame(err))
					return context.Cause(ctx)
				}
				return nil
			})
		}
	}
	defer func() {
		stop(nil)
		_ = loading.Wait()
		p.page.Close()
	}()

	err := items.Read(ctx, func(row connector.Row) error { return p.add(ctx, row) })
	if err == nil {
		err = p.endPage(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (j join) blame(err error) error { return fmt.Errorf("join %s: %w", j.Name, err) }

// A pageJoiner joins the rows of one read.
type pageJoiner struct {
	joins    []join
	matchers []matcher
	emit     func(connector.Row) error
	// loaded waits for the joins that are read whole.
	loaded func() error
	// buffersPage says that a later row may cause a source error, so that a page waits for its end.
	buffersPage bool

	part  []connector.Row
	bytes int
	page  sources.Buffer
}

func (p *pageJoiner) add(ctx context.Context, row connector.Row) error {
	if row.PageEnd {
		if err := p.endPage(ctx); err != nil {
			return err
		}
		return p.emit(row)
	}
	p.part, p.bytes = append(p.part, row), p.bytes+row.Size()
	if !p.buffersPage || len(p.part) >= partRows || p.bytes >= partBytes {
		return p.joinPart(ctx)
	}
	return nil
}

func (p *pageJoiner) joinPart(ctx context.Context) error {
	if err := p.loaded(); err != nil {
		return err
	}
	for i, join := range p.joins {
		if err := join.apply(ctx, p.matchers[i], p.part); err != nil {
			return join.blame(err)
		}
	}
	next := p.emit
	if p.buffersPage {
		next = p.page.Add
	}
	for _, row := range p.part {
		if err := next(row); err != nil {
			return err
		}
	}
	p.part, p.bytes = slices.Delete(p.part, 0, len(p.part)), 0
	return nil
}

func (p *pageJoiner) endPage(ctx context.Context) error {
	if err := p.joinPart(ctx); err != nil {
		return err
	}
	return p.page.Flush(ctx, p.emit)
}
