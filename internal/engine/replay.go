package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/process"
)

// ReplayOptions pick failures by NATS subject pattern and by category. An empty list picks all.
type ReplayOptions struct {
	WriteOptions
	Subjects   []string
	Categories []item.Category
}

// Replay retries failed items from their stored payloads. With no names, it takes the migrations that the subjects match.
func (e *Engine) Replay(ctx context.Context, names []string, o ReplayOptions) ([]Result, error) {
	defs, err := e.selectForReplay(names, o)
	if err != nil {
		return nil, err
	}
	migrations, err := e.connect(ctx, defs)
	if err != nil {
		return nil, err
	}
	filter := discover.Filter{Subjects: o.Subjects, Categories: o.Categories}
	return e.schedule(ctx, kv.Replay, migrations, func(t *task) (coord.Report, error) {
		return discover.Replay(ctx, t.migration, filter, discover.Options{
			Force: o.Force, Rebind: o.Rebind, MaxFailures: o.MaxFailures,
			Hooks:     coord.Hooks{Serve: e.duringRun(ctx, t.migration, process.Serve), Progress: t.progress},
			Scheduler: t,
		})
	})
}

func (e *Engine) selectForReplay(names []string, o ReplayOptions) ([]*definition.Migration, error) {
	for _, category := range o.Categories {
		if !slices.Contains(item.Categories, category) {
			return nil, badOption("--category %q must be one of %s", category, strings.Trim(fmt.Sprint(item.Categories), "[]"))
		}
	}
	prefix := e.config.NATS.Namespace + ".failed."
	for _, pattern := range o.Subjects {
		if !broker.Matches(prefix+"*.*.>", pattern) {
			return nil, badOption("--subject %q can match no failure; their subjects are %sMIGRATION.CATEGORY.KEY, so try '%[2]s>'", pattern, prefix)
		}
	}
	defs, err := e.file.Select(names)
	if err != nil || len(names) > 0 || len(o.Subjects) == 0 {
		return defs, err
	}
	defs = slices.DeleteFunc(defs, func(def *definition.Migration) bool {
		return !slices.ContainsFunc(o.Subjects, func(pattern string) bool { return broker.Matches(prefix+def.Name+".>", pattern) })
	})
	if len(defs) == 0 {
		return nil, badOption("--subject matches no migration of %s", e.file.Path)
	}
	return defs, nil
}
