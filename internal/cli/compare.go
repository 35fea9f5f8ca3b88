package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/compare"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

func (a *app) compareCommand() *cobra.Command {
	var o compare.Options
	cmd := &cobra.Command{Use: "compare [NAME…]", Short: "Map the source, read the destination, and name what is different, missing or extra"}
	addDifferenceFlags(cmd, &o.Show, &o.Ignore)
	cmd.Flags().BoolVar(&o.IgnoreExtra, "ignore-extra", false, "do not look for records that no item has")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if o.Show < 0 {
			return engine.Usagef("--show must be 0 or more")
		}
		var bar progressBar
		if a.console.terminal {
			o.Progress = func(r compare.Report) { a.console.show(&bar, compareCounts(r)) }
		}
		o.Ended = func(r compare.Report) {
			a.console.show(&bar, "")
			if !a.json {
				fmt.Print(printable(describeComparison(r)))
			}
		}
		reports, err := a.engine.Compare(ctx, names, o)
		a.console.show(&bar, "")
		return conclude(a, reports, err, func(r compare.Report) bool { return r.Unequal() > 0 })
	})
	return cmd
}

func compareCounts(r compare.Report) string {
	line := fmt.Sprintf("%s: %s equal, %s different, %s missing", r.Name, grouped(r.Equal), grouped(r.Different), grouped(r.Missing))
	if r.Listed || r.Extra > 0 {
		line += fmt.Sprintf(", %s extra", grouped(r.Extra))
	}
	if r.Unchecked > 0 {
		line += fmt.Sprintf(", %s unchecked", grouped(r.Unchecked))
	}
	var leftOut []string
	if r.Skipped > 0 {
		leftOut = append(leftOut, grouped(r.Skipped)+" skipped")
	}
	if r.Repeats > 0 {
		leftOut = append(leftOut, grouped(r.Repeats)+" repeated")
	}
	if leftOut != nil {
		line += "; " + strings.Join(leftOut, ", ")
	}
	return line
}

func describeComparison(r compare.Report) string {
	var out strings.Builder
	fmt.Fprintln(&out, compareCounts(r))
	for _, d := range r.Differences {
		describeDifference(&out, d)
	}
	if r.Unnamed > 0 {
		fmt.Fprintf(&out, "  %s more; --show names them\n", grouped(r.Unnamed))
	}
	if r.Linked > 0 {
		fmt.Fprintf(&out, "  %s of the equal items link to a record under `existing: keep`, whose values were not compared\n", grouped(r.Linked))
	}
	for _, name := range slices.Sorted(maps.Keys(r.NotCompared)) {
		fmt.Fprintf(&out, "  %s: fields that were not compared: %s\n", name, strings.Join(r.NotCompared[name], ", "))
	}
	for _, note := range r.Notes {
		fmt.Fprintln(&out, "  "+note)
	}
	switch {
	case r.Error != "":
		fmt.Fprintln(&out, "  It ended early, so these counts are partial.")
	case r.Different+r.Missing > 0:
		fmt.Fprintf(&out, "    Next: `jetferry run %s` writes what has changed at the source. With --update --force it also writes over "+
			"edits and deletes at the destination.\n", r.Name)
	}
	return out.String()
}

func describeDifference(out *strings.Builder, d compare.Difference) {
	line := strings.TrimSpace(d.Destination+" "+string(d.Key)) + " is " + string(d.Verdict)
	if d.Destination == "" {
		line = string(d.Verdict)
	}
	if d.Identity != "" {
		line = "item " + item.Shorten(d.Identity.String(), 200) + ": " + line
	}
	if d.Reason != "" {
		line += ": " + d.Reason
	}
	fmt.Fprintln(out, "  "+line)
	for _, f := range d.Fields {
		fmt.Fprintf(out, "    %s: source %s, stored %s\n", f.Name, cmp.Or(string(f.Source), "absent"), cmp.Or(string(f.Stored), "absent"))
	}
}
