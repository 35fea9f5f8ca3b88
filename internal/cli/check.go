package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/preflight"
	"github.com/jetferry/jetferry/internal/secret"
)

type checkJSON struct {
	OK     bool                `json:"ok"`
	Checks []preflight.Finding `json:"checks"`
}

// bare is action for a command that can do without a sound definition.
func (a *app) bare(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.applyEnvironment(cmd); err != nil {
			return err
		}
		a.started = true
		a.console.start(a.logFormat == "json")
		return work(cmd.Context(), args)
	}
}

func (a *app) checkCommand() *cobra.Command {
	var o preflight.Options
	cmd := &cobra.Command{Use: "check [NAME…]", Short: "Report every problem in the definition and its connections, and write no record"}
	cmd.Flags().IntVar(&o.Rows, "rows", 20, "try the first `N` rows of each source")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", time.Minute, "the longest wait for each connection")
	cmd.RunE = a.bare(func(ctx context.Context, names []string) error {
		if o.Rows < 1 || o.Timeout <= 0 {
			return usagef("--rows and --timeout must be more than 0")
		}
		findings, err := a.check(ctx, names, o)
		if err != nil {
			return err
		}
		err = checkVerdict(findings)
		for i := range findings {
			findings[i].Message = secret.Redact(findings[i].Message)
			if !a.json {
				fmt.Println(findingLine(findings[i]))
			}
		}
		if a.json {
			printJSON(checkJSON{err == nil, findings})
		}
		return err
	})
	return cmd
}

func (a *app) check(ctx context.Context, names []string, o preflight.Options) ([]preflight.Finding, error) {
	file, faults := a.registry.Salvage(a.config)
	defs, err := file.Select(names)
	if err != nil && faults == nil {
		return nil, err
	}
	problems := []error{faults}
	for _, def := range defs {
		problems = append(problems, def.SourceReady(), def.DestinationsReady())
	}
	findings := preflight.Definition(problems...)
	if findings == nil {
		findings = []preflight.Finding{{Status: preflight.OK, Subject: "definition", Message: a.config + " is valid"}}
	}
	done := a.useState(file)
	defer done()
	if a.nats.URL != "" {
		findings = append(findings, o.NATS(ctx, a.nats))
	}
	each := make([][]preflight.Finding, len(defs))
	var group errgroup.Group
	group.SetLimit(4)
	for i, def := range defs {
		group.Go(func() error {
			each[i] = o.Migration(ctx, def)
			return ctx.Err()
		})
	}
	err = group.Wait()
	return append(findings, slices.Concat(each...)...), err
}

func checkVerdict(findings []preflight.Finding) error {
	has := func(status preflight.Status) bool {
		return slices.ContainsFunc(findings, func(f preflight.Finding) bool { return f.Status == status })
	}
	switch {
	case has(preflight.Invalid):
		return &definition.Error{Message: "the definition is not ready; correct what is marked invalid, and check again"}
	case has(preflight.Failed):
		return errors.New("a connection is not ready; correct what is marked failed, and check again")
	}
	return nil
}

func findingLine(f preflight.Finding) string {
	text := f.Subject + ": " + f.Message
	if f.File != "" {
		text = definition.Problem{File: f.File, Line: f.Line, Message: f.Message}.String()
	}
	return printable(fmt.Sprintf("%-8s %s", f.Status, strings.ReplaceAll(text, "\n", "\n         ")))
}
