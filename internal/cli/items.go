package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

type itemJSON struct {
	Identity     item.Identity         `json:"identity"`
	Row          int                   `json:"row,omitzero"`
	State        tracking.State        `json:"state"`
	Destinations map[string]recordJSON `json:"destinations"`
	Error        *errorJSON            `json:"error,omitzero"`
}

type recordJSON struct {
	Key     jsontext.Value `json:"key"` // null for a create whose outcome is unknown
	InDoubt bool           `json:"in_doubt,omitzero"`
}

type errorJSON struct {
	item.Failure
	Subject string `json:"subject"`
}

func (a *app) itemsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "items NAME", Short: "List tracked items and failed rows", Args: cobra.ExactArgs(1)}
	only := cmd.Flags().String("only", "", "only those in this `STATE`: migrated, failed, pending or pruned")
	typed := cmd.Flags().StringArray("id", nil, "only the item with this identity; repeats")
	format := cmd.Flags().String("format", "text", "text, jsonl as with --json, or csv for a spreadsheet")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if !slices.Contains([]string{"text", "jsonl", "csv"}, *format) || *format == "csv" && a.json {
			return engine.Usagef("--format %q must be text, jsonl or, without --json, csv", *format)
		}
		state := tracking.State(*only)
		if !slices.Contains([]tracking.State{"", tracking.Migrated, tracking.Failed, tracking.Pending, tracking.Pruned}, state) {
			return engine.Usagef("--only %q must be migrated, failed, pending or pruned", state)
		}
		ids, err := parseIdentities(*typed)
		if err != nil {
			return err
		}
		migrations, err := a.engine.Open(ctx, names)
		if err != nil {
			return err
		}
		m, out := migrations[0], bufio.NewWriter(os.Stdout)
		write := func(t *tracking.Item) error {
			_, err := fmt.Fprintln(out, itemLine(t))
			return err
		}
		if *format == "csv" {
			write = csvWriter(out, m.Def)
		} else if *format == "jsonl" || a.json {
			write = jsonWriter(out, m)
		}
		return errors.Join(engine.ListItems(ctx, m, state, ids, write), out.Flush())
	})
	return cmd
}

func jsonWriter(out io.Writer, m *coord.Migration) func(*tracking.Item) error {
	encoder := jsontext.NewEncoder(out)
	return func(t *tracking.Item) error {
		line := itemJSON{Identity: t.Identity, Row: t.Row, State: t.State, Destinations: map[string]recordJSON{}}
		for _, r := range t.Held() {
			line.Destinations[r.Destination] = recordJSON{r.Key, r.State.InDoubt()}
		}
		if t.Error != nil {
			line.Error = &errorJSON{t.Error.Failure, m.Failed.Subject(t.Error.Category, t.Token())}
		}
		return json.MarshalEncode(encoder, line, json.Deterministic(true))
	}
}

func itemLine(t *tracking.Item) string {
	cells := []string{t.Identity.String(), string(t.State)}
	if t.Row > 0 {
		cells[0] = fmt.Sprintf("row %d", t.Row)
	}
	for _, r := range t.Held() {
		cells = append(cells, r.Destination+" "+item.Shorten(string(r.Key), 200))
	}
	if t.Error != nil {
		cells = append(cells, fmt.Sprintf("%s: %s", t.Error.Category, strings.Join(strings.Fields(t.Error.Message), " ")))
	}
	return printable(strings.Join(cells, "\t"))
}
