package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var o verify.Options
	cmd := &cobra.Command{Use: "verify [NAME…]", Short: "Read the destination back, and name the records that were changed or are missing"}
	addDifferenceFlags(cmd, &o.Show, &o.Ignore)
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		var bar progressBar
		if a.console.terminal {
			o.Progress = func(r verify.Report) { a.console.show(&bar, verifyCounts(r)) }
		}
		reports, err := a.engine.Verify(ctx, names, o, func(r verify.Report) {
			a.console.show(&bar, "")
			if !a.json {
				fmt.Print(printable(describeVerification(r)))
			}
		})
		a.console.show(&bar, "")
		return conclude(a, reports, err, func(r verify.Report) bool { return !r.Clean() })
	})
	return cmd
}

// addDifferenceFlags adds the flags that verify and compare share.
func addDifferenceFlags(cmd *cobra.Command, show *int, ignore *[]string) {
	cmd.Flags().IntVar(show, "show", 1000, "name up to `N` records of each migration")
	cmd.Flags().StringSliceVar(ignore, "ignore", nil, "do not compare this `FIELD`, such as one that can be written but not read; repeats")
}

func verifyCounts(r verify.Report) string {
	line := fmt.Sprintf("%s: %s matching, %s changed, %s missing", r.Name, grouped(r.Matching), grouped(r.Changed), grouped(r.Missing))
	if r.Failed+r.Pending > 0 {
		line += fmt.Sprintf("; %s failed, %s pending", grouped(r.Failed), grouped(r.Pending))
	}
	return line
}

func describeVerification(r verify.Report) string {
	var out strings.Builder
	fmt.Fprintln(&out, verifyCounts(r))
	// Differences beyond --show are not listed, and any of them may be an edit.
	edited := r.Changed+r.Missing > len(r.Differences)
	for _, d := range r.Differences {
		what := "is not as it was sent"
		switch {
		case d.Missing:
			what = "is missing"
		case len(d.Changed) > 0:
			what = "was changed: " + strings.Join(d.Changed, ", ")
		case len(d.NotStored) > 0:
			continue
		}
		edited = true
		fmt.Fprintf(&out, "  item %s: %s %s %s\n", d.Identity, d.Destination, item.Shorten(string(d.Key), 200), what)
	}
	if more := r.Changed + r.Missing - len(r.Differences); more > 0 {
		fmt.Fprintf(&out, "  %s more; --show names them\n", grouped(more))
	}
	if r.Unwitnessed {
		fmt.Fprintln(&out, "    No record was found at all, so first make sure that the destination is up.")
	}
	if edited {
		fmt.Fprintf(&out, "    Next: where the source is right, `jetferry run %s --update --force` writes them again; --id picks some. "+
			"Add --prune if the source no longer has some of them.\n", r.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.NotStored)) {
		fmt.Fprintf(&out, "  the field %q was sent but is not stored in %s records\n", name, grouped(r.NotStored[name]))
	}
	if len(r.NotStored) > 0 {
		fmt.Fprintln(&out, "    Next: correct it in `map` or `record`, or list it in `write_only` if it cannot be read back; then run again.")
	}
	printAltered(&out, r.Altered)
	if r.Failed+r.Pending > 0 {
		again := "run"
		if r.Undoing {
			again = "rollback"
		}
		fmt.Fprintf(&out, "  Some items are failed or pending; `jetferry items %s --only failed` gives the causes.\n", r.Name)
		fmt.Fprintf(&out, "    Next: fix those, then give `jetferry %s %s` again.\n", again, r.Name)
	}
	if r.Unchecked > 0 {
		fmt.Fprintf(&out, "  %s could not be compared: their write is in doubt, or `owned` tracks too little to tell an edit from a conversion.\n", grouped(r.Unchecked))
	}
	return out.String()
}
