package engine

import (
	"context"
	"sync"

	"github.com/jetferry/jetferry/internal/compare"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/sources"
)

// Compare compares the destinations of the named migrations, or of all, with their mapped sources. It changes nothing,
// and connects to NATS only if it needs tracking. The reports are valid beside an error.
func (e *Engine) Compare(ctx context.Context, names []string, o compare.Options) ([]compare.Report, error) {
	defs, err := e.file.Select(names)
	if err != nil {
		return nil, err
	}
	ctx, end := sources.WithCommand(ctx)
	defer end()
	var node *coord.Node
	join := sync.OnceValue(func() (err error) {
		node, err = e.joinReadOnly(ctx)
		return err
	})
	defer func() {
		if node != nil {
			node.Close()
		}
	}()
	return compare.Run(ctx, defs, compare.Env{
		Parallel: maxParallel,
		Source:   func(def *definition.Migration) (sources.Reader, error) { return e.source(def, sources.Scope{}) },
		Tracking: func(ctx context.Context, def *definition.Migration, read func(*coord.Migration) error) error {
			if err := join(); err != nil {
				return err
			}
			return eachTracked(ctx, node, []*definition.Migration{def}, read)
		},
	}, o)
}
