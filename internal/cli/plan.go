package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/jetferry/jetferry/internal/destinations/dryrun"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

func printNulls(out io.Writer, list []engine.NullField) {
	for _, n := range list {
		fmt.Fprintf(out, "  A null went into a string in %s of the records for %s: in item %s, %s.\n", grouped(n.Count), n.Destination, n.Item, n.NullText)
	}
}

func printChanges(out io.Writer, changes []dryrun.Change) {
	shown := func(value []byte) string {
		if value == nil {
			return "(absent)"
		}
		return item.Shorten(string(value), 200)
	}
	for _, c := range changes {
		fmt.Fprintf(out, "  %s %s %s, item %s\n", c.Action, c.Destination, shown(c.Key), c.Identity)
		if len(c.Diff) == 0 && c.Record != nil {
			fmt.Fprintf(out, "      %s\n", shown(c.Record))
		}
		for _, field := range c.Diff {
			name := strings.Join(strings.Fields(field.Name), " ")
			switch {
			case field.From == nil:
				fmt.Fprintf(out, "    + %s: %s\n", name, shown(field.To))
			case field.To == nil:
				fmt.Fprintf(out, "    - %s: %s\n", name, shown(field.From))
			default:
				fmt.Fprintf(out, "    ~ %s: %s → %s\n", name, shown(field.From), shown(field.To))
			}
		}
	}
}
