package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/dryrun"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/transfer"
)

// planPrefix starts the name of a plan's folder in the temporary folder.
const planPrefix = "jetferry-plan-"

// A plan is a command run on a scratch copy of the tracking, against destinations that only pretend to write.
type plan struct {
	wanted bool
	stage  dryrun.Stage
	dir    string
	// prunes says that the run has --prune.
	prunes bool
	nulls  map[*definition.Destination]*mapping.NullTally
}

func (p *plan) bind(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.wanted, "plan", false, "count what would happen, and change nothing")
	cmd.Flags().IntVar(&p.stage.Show, "show", 0, "with --plan, show the first `N` records of each migration and their fields that change")
}

func (p *plan) close() {
	if p.stage.Close(); p.dir != "" {
		_ = os.RemoveAll(p.dir)
	}
}

// rehearse makes the scratch copy the node on which the command goes on.
func (a *app) rehearse(ctx context.Context, defs []*definition.Migration) (err error) {
	if a.plan.dir, err = os.MkdirTemp("", planPrefix); err != nil {
		return err
	}
	scratch := broker.Options{StateDir: a.plan.dir, Scratch: true, Name: a.program, Namespace: a.nats.Namespace}
	if a.node, err = coord.Join(ctx, scratch, Version, a.lease); err != nil {
		return err
	}
	a.node.Wrap, a.node.InOrder = a.plan.stage.Wrap, a.plan.stage.Show > 0
	a.plan.nulls = map[*definition.Destination]*mapping.NullTally{}
	for _, def := range a.file.Migrations {
		for _, d := range def.Destinations {
			a.plan.nulls[d] = &mapping.NullTally{}
		}
	}
	a.node.Nulls = a.plan.nulls
	named, err := a.open(ctx, defs, true)
	if err != nil {
		return err
	}
	return a.visit(ctx, a.file.Migrations, func(original *coord.Migration) error {
		run, err := original.Store.Run(ctx)
		if err != nil || !slices.ContainsFunc(named, func(m *coord.Migration) bool { return m.ReadsTrackingOf(original.Def, run.State) }) {
			return err
		}
		return copyTracking(ctx, original, a.node)
	})
}

func copyTracking(ctx context.Context, original *coord.Migration, scratch *coord.Node) error {
	ledger, err := original.Ledger(ctx)
	if err != nil || ledger.Run.Number == 0 {
		return err
	}
	m, err := scratch.Open(ctx, original.Def)
	if err != nil {
		return err
	}
	_, err = transfer.Import(ctx, m, ledger.Summed(), func(each func(transfer.Line) error) error {
		_, _, err := transfer.Export(ctx, original, each)
		return err
	}, transfer.Options{Scratch: true})
	return err
}

// unchecked says what a plan of a migration cannot know.
func (p *plan) unchecked(m *coord.Migration, kind kv.Kind) (list []string) {
	for _, t := range m.Targets {
		unplanned := t.Def.Info.Unplanned
		what := unplanned.Run
		if kind == kv.Rollback {
			what = unplanned.Rollback
		}
		what = cmp.Or(what, "whether the requests are accepted")
		if t.Def.Owned {
			what += ", and what is there now, since `owned` reads nothing"
		}
		if unplanned.Deletes != "" && (kind == kv.Rollback || p.prunes) {
			what += ", and " + unplanned.Deletes
		}
		list = append(list, t.Name+": "+what)
	}
	return list
}

// changes gives what --show asks for, without the secrets that a mapping may take from vars.
func (p *plan) changes(migration string) []dryrun.Change {
	changes := p.stage.Changes(migration)
	for i, c := range changes {
		changes[i].Record = redactJSON(c.Record)
		for j, field := range c.Diff {
			c.Diff[j].From, c.Diff[j].To = redactJSON(field.From), redactJSON(field.To)
		}
	}
	return changes
}

// A nullJSON is a field of a destination's records into whose text a null went.
type nullJSON struct {
	Destination string `json:"destination"`
	mapping.NullField
}

func (p *plan) nullsOf(m *definition.Migration) (list []nullJSON) {
	for _, d := range m.Destinations {
		for _, field := range p.nulls[d].Fields() {
			list = append(list, nullJSON{d.Name, field})
		}
	}
	return list
}

func printNulls(out io.Writer, list []nullJSON) {
	for _, n := range list {
		fmt.Fprintf(out, "  A null went into a string in %s of the records for %s: in item %s, %s.\n", grouped(n.Count), n.Destination, n.Item, n.NullText)
	}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// redactJSON changes only strings, so that the result is JSON too.
func redactJSON(value jsontext.Value) jsontext.Value {
	return jsonString.ReplaceAllFunc(value, func(quoted []byte) []byte {
		text, _ := jsontext.AppendUnquote(nil, quoted)
		quoted, _ = jsontext.AppendQuote(nil, secret.Redact(string(text)))
		return quoted
	})
}

func printChanges(out io.Writer, changes []dryrun.Change) {
	side := func(value []byte) string {
		if value == nil {
			return "(absent)"
		}
		return item.Shorten(string(value), 200)
	}
	for _, c := range changes {
		fmt.Fprintf(out, "  %s %s %s, item %s\n", c.Action, c.Destination, side(c.Key), c.Identity)
		if len(c.Diff) == 0 && c.Record != nil {
			fmt.Fprintf(out, "      %s\n", side(c.Record))
		}
		for _, field := range c.Diff {
			name := strings.Join(strings.Fields(field.Name), " ")
			switch {
			case field.From == nil:
				fmt.Fprintf(out, "    + %s: %s\n", name, side(field.To))
			case field.To == nil:
				fmt.Fprintf(out, "    - %s: %s\n", name, side(field.From))
			default:
				fmt.Fprintf(out, "    ~ %s: %s → %s\n", name, side(field.From), side(field.To))
			}
		}
	}
}
