package engine

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/follow"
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
	// This comes after the migrations, whose OAuth2 may add a stream.
	if e.config.NATS.URL != "" {
		findings = append(findings, o.NATS(ctx, e.config.NATS, e.config.QueueBytes, defs)...)
	}
	findings = append(findings, slices.Concat(byMigration...)...)
	findings = append(findings, e.foreignKeyFindings(ctx, defs, o)...)
	limited, cancel = context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	findings = append(findings, follow.Check(limited, defs, o.Follow)...)
	for i := range findings {
		findings[i].Message = secret.Redact(findings[i].Message)
	}
	return findings, nil
}

// foreignKeyFindings has what would make a run refuse these migrations for their foreign keys.
func (e *Engine) foreignKeyFindings(ctx context.Context, defs []*definition.Migration, o preflight.Options) (findings []preflight.Finding) {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	defs = slices.DeleteFunc(slices.Clone(defs), func(def *definition.Migration) bool {
		return def.SourceReady() != nil || def.DestinationsReady() != nil
	})
	tables, err := readTables(ctx, defs)
	// A table that exists has a finding of its own for that error.
	uncreated := func(d *definition.Destination) bool { return o.Uncreated[d] && d.ChecksAfter() }
	if !slices.ContainsFunc(defs, func(def *definition.Migration) bool { return slices.ContainsFunc(def.Destinations, uncreated) }) {
		err = nil
	}
	for _, err := range []error{err, e.refuseCycles(ctx, tables)} {
		if err != nil {
			findings = append(findings, preflight.Finding{Status: preflight.Failed, Subject: "foreign keys", Message: err.Error()})
		}
	}
	return findings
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
