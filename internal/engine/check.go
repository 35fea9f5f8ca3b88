package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/preflight"
	"github.com/jetferry/jetferry/internal/secret"
)

// Check tries the definition and the connections of the named migrations, or of all, and writes no record.
// The engine's file may come from Registry.Salvage, and faults is then the error that came with it.
func (e *Engine) Check(ctx context.Context, names []string, faults error, o preflight.Options) ([]preflight.Finding, error) {
	defs, err := e.file.Select(names)
	if err != nil && faults == nil {
		return nil, err
	}
	problems := []error{faults}
	for _, def := range defs {
		problems = append(problems, def.SourceReady(), def.DestinationsReady())
	}
	findings := preflight.Definition(problems...)
	if findings == nil {
		findings = []preflight.Finding{{Status: preflight.OK, Subject: "definition", Message: e.file.Path + " is valid"}}
	}
	if e.config.NATS.URL != "" {
		findings = append(findings, o.NATS(ctx, e.config.NATS))
	}
	byMigration := make([][]preflight.Finding, len(defs))
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i, def := range defs {
		group.Go(func() error {
			byMigration[i] = o.Migration(ctx, def)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	findings = append(findings, slices.Concat(byMigration...)...)
	for i := range findings {
		findings[i].Message = secret.Redact(findings[i].Message)
	}
	return findings, nil
}
