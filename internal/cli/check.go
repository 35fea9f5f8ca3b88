package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/preflight"
)

type checkJSON struct {
	OK     bool                `json:"ok"`
	Checks []preflight.Finding `json:"checks"`
}

func (a *app) checkCommand() *cobra.Command {
	var o preflight.Options
	cmd := &cobra.Command{Use: "check [NAME…]", Short: "Report every problem in the definition and its connections, and write no record"}
	cmd.Flags().IntVar(&o.Rows, "rows", 20, "try the first `N` rows of each source")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", time.Minute, "the longest wait for each connection")
	cmd.Flags().BoolVar(&o.Follow, "follow", false, "also require what following needs of the sources")
	cmd.RunE = a.actionWithoutEngine(func(ctx context.Context, names []string) error {
		if o.Rows < 1 || o.Timeout <= 0 {
			return engine.Usagef("--rows and --timeout must be more than 0")
		}
		file, faults := a.registry.LoadPartial(a.configPath)
		closeEngine := a.openEngine(file)
		defer closeEngine()
		findings, err := a.engine.Check(ctx, names, faults, o)
		if err != nil {
			return err
		}
		err = checkError(findings)
		if a.json {
			printJSON(checkJSON{err == nil, findings})
			return err
		}
		for _, finding := range findings {
			fmt.Println(findingLine(finding))
		}
		return err
	})
	return cmd
}

// checkError gives the error that the worst finding ends the command with.
func checkError(findings []preflight.Finding) error {
	has := func(status preflight.Status) bool {
		return slices.ContainsFunc(findings, func(f preflight.Finding) bool { return f.Status == status })
	}
	switch {
	case has(preflight.Invalid):
		return &definition.Error{Message: "the definition is not ready; correct what is marked invalid, and check again"}
	case has(preflight.Failed):
		return errors.New("a source, a destination or NATS is not ready; correct what is marked failed, and check again")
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
