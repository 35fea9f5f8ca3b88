package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

type itemJSON struct {
	Identity     item.Identity         `json:"identity"`
	Row          int                   `json:"row,omitzero"`
	State        kv.State              `json:"state"`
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
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		state := kv.State(*only)
		if !slices.Contains([]kv.State{"", kv.Migrated, kv.Failed, kv.Pending, kv.Pruned}, state) {
			return usagef("--only %q must be migrated, failed, pending or pruned", state)
		}
		ids, err := parseIdentities(*typed)
		if err != nil {
			return err
		}
		migrations, err := a.openNamed(ctx, names, false)
		if err != nil {
			return err
		}
		m := migrations[0]
		list, err := m.Tracked(ctx, func(t *kv.Tracking) bool {
			return (state == "" && t.State != kv.Pruned || t.State == state) && (ids == nil || slices.Contains(ids, t.Identity))
		})
		if err != nil {
			return err
		}
		out := bufio.NewWriter(os.Stdout)
		encoder := jsontext.NewEncoder(out)
		for _, t := range list {
			if !a.json {
				fmt.Fprintln(out, itemLine(t))
				continue
			}
			line := itemJSON{Identity: t.Identity, Row: t.Row, State: t.State, Destinations: map[string]recordJSON{}}
			for _, r := range t.Held() {
				line.Destinations[r.Destination] = recordJSON{r.Key, r.Doubt}
			}
			if t.Error != nil {
				line.Error = &errorJSON{t.Error.Failure, m.Failed.Subject(t.Error.Category, t.Token())}
			}
			if err := json.MarshalEncode(encoder, line, json.Deterministic(true)); err != nil {
				return err
			}
		}
		return out.Flush()
	})
	return cmd
}

func itemLine(t *kv.Tracking) string {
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
