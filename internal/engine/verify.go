package engine

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/internal/verify"
)

// Verify compares the destinations of the named migrations, or of all, with their tracking.
// It calls done after each one. Beside an error, the last report may be partial.
func (e *Engine) Verify(ctx context.Context, names []string, o verify.Options, done func(verify.Report)) ([]verify.Report, error) {
	migrations, err := e.connectNamed(ctx, names)
	if err != nil {
		return nil, err
	}
	var reports []verify.Report
	for _, m := range migrations {
		report, err := verify.Run(ctx, m, o)
		reports = append(reports, report)
		if err != nil {
			return reports, fmt.Errorf("%s: %w", m.Name, err)
		}
		done(report)
	}
	return reports, nil
}
