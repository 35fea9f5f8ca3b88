package engine

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/preflight"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/verify"
)

// Check tries the definition and the connections of the named migrations, or of all, and writes no record.
// The engine's file may come from Registry.LoadPartial, and faults is then the error that came with it.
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
	// Whatever fails here has a finding of its own below.
	limited, cancel := context.WithTimeout(ctx, o.Timeout)
	o.Uncreated, _ = e.uncreated(limited, defs)
	cancel()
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

// Verify compares the destinations of the named migrations, or of all, with their tracking.
// It calls done after each one. Beside an error, the last report may be partial.
func (e *Engine) Verify(ctx context.Context, names []string, o verify.Options, done func(verify.Report)) ([]verify.Report, error) {
	migrations, err := e.connect(ctx, names)
	if err != nil {
		return nil, err
	}
	var reports []verify.Report
	for _, m := range migrations {
		report, err := verify.Run(ctx, m, o)
		m.Close()
		reports = append(reports, report)
		if err != nil {
			return reports, fmt.Errorf("%s: %w", m.Name, err)
		}
		done(report)
	}
	return reports, nil
}
