package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/destinations/dryrun"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

func grouped(n int) string { return message.NewPrinter(language.English).Sprint(n) }

type count struct {
	name string
	n    int
}

// countsOf lists the counts of a kind of run, in the order in which all outputs give them.
func countsOf(r coord.Report) []count {
	switch r.Kind {
	case kv.Forget:
		return []count{{"forgotten", r.Deleted}}
	case kv.Import:
		return []count{{"imported", r.Created}}
	case kv.Resolve:
		return []count{{"resolved", r.Updated}}
	case kv.Rollback:
		return []count{{"deleted", r.Deleted}, {"restored", r.Restored}, {"failed", r.Failed}, {"pending", r.Pending()}}
	default:
		return []count{
			{"read", r.Read}, {"created", r.Created}, {"updated", r.Updated}, {"unchanged", r.Unchanged}, {"skipped", r.Skipped},
			{"failed", r.Failed}, {"pending", r.Pending()}, {"orphaned", r.Orphaned}, {"pruned", r.Pruned},
		}
	}
}

// describe words the counts that are not zero.
func describe(r coord.Report, totals bool) string {
	var parts []string
	for i, c := range countsOf(r) {
		if isTotal := c.name == "read" || c.name == "pending"; c.n > 0 && (totals || !isTotal) || totals && i == 0 {
			parts = append(parts, grouped(c.n)+" "+c.name)
		}
	}
	return strings.Join(parts, ", ")
}

// printFindings says what the counts alone would hide.
func printFindings(out io.Writer, r coord.Report) {
	if r.Overwritten > 0 {
		fmt.Fprintf(out, "  Of the updated, %s had a record there before jetferry, now written over; its values are saved for a rollback.\n", grouped(r.Overwritten))
	}
	if r.Returned > 0 {
		fmt.Fprintf(out, "  Of the pruned, %s had a record there before jetferry, which is restored and not deleted.\n", grouped(r.Returned))
	}
	printAltered(out, r.Altered)
}

func printAltered(out io.Writer, list kv.Alterations) {
	for _, a := range list {
		example := "has " + a.Stored
		if a.Sent != "" {
			example = "was sent " + a.Sent + " and has " + a.Stored
		}
		fmt.Fprintf(out, "  %s altered the field %q in %s records: item %s %s\n", a.Destination, a.Field, grouped(a.Count), a.Item, example)
	}
}

func logReport(text string, r coord.Report, more ...slog.Attr) {
	attrs := []slog.Attr{slog.String("migration", r.Name), slog.Int("run", r.Run), slog.String("phase", string(r.Phase))}
	for _, c := range countsOf(r) {
		attrs = append(attrs, slog.Int(c.name, c.n))
	}
	slog.LogAttrs(context.Background(), slog.LevelInfo, text, append(attrs, more...)...)
	if r.Phase == kv.Done || r.Phase == kv.Stopped {
		for _, a := range r.Altered {
			slog.Warn("the destination altered a field", "migration", r.Name, "destination", a.Destination, "field", a.Field, "count", a.Count,
				"example", a.Item, "sent", a.Sent, "stored", a.Stored)
		}
		for _, cause := range r.Causes {
			slog.Warn("items failed", "migration", r.Name, "category", string(cause.Category), "count", cause.Count,
				"example", cause.Item, "error", cause.Message, "next", remedy(r, cause.Category))
		}
	}
}

// summarise tells a person, or the log where output is JSON, how a run ended and what to do next.
func (a *app) summarise(report reportJSON, took time.Duration) {
	r := report.Report
	switch {
	case r.Run == 0 && r.Phase != kv.Done:
		return
	case a.json || a.console.json:
		logReport("run ended", r)
		if len(r.NotLookedAt) > 0 {
			slog.Info("changes in these alone are read only with --full", "migration", r.Name, "not_looked_at", strings.Join(r.NotLookedAt, ", "))
		}
		if len(r.Unmet) > 0 {
			slog.Warn("the mapping reads fields that no item has", "migration", r.Name, "fields", strings.Join(r.Unmet, ", "))
		}
		return
	}
	var out strings.Builder
	title := fmt.Sprintf("run %d", r.Run)
	if r.Kind != kv.Migrate {
		title = string(r.Kind) + " " + title
	}
	switch {
	case report.plan != nil && r.Phase == kv.Done:
		title = "plan for " + title + ", nothing was changed"
	case report.plan != nil:
		title = "the plan did not finish"
	case r.Phase == kv.Sealed:
		title += " is queued"
	case r.Phase == kv.Done:
		title += " finished in " + took.Round(10*time.Millisecond).String()
	default:
		title += " did not finish"
	}
	fmt.Fprintf(&out, "%s: %s: %s\n", r.Name, title, describe(r, true))
	if report.plan != nil {
		printChanges(&out, report.plan.Changes)
		printNulls(&out, report.plan.Nulls)
	}
	printFindings(&out, r)
	if len(r.Unmet) > 0 {
		fmt.Fprintf(&out, "  The mapping reads fields that no item has: %s. Check their spelling.\n", strings.Join(r.Unmet, ", "))
	}
	if len(r.NotLookedAt) > 0 {
		fmt.Fprintf(&out, "  Not looked at for the items that did not change: %s. --full reads them.\n", strings.Join(r.NotLookedAt, ", "))
	}

	for _, category := range item.Categories {
		causes := slices.DeleteFunc(slices.Clone(r.Causes), func(c kv.Cause) bool { return c.Category != category })
		for _, cause := range causes {
			example := cause.Message
			if cause.Item != "" {
				example = cause.Item + ": " + example
			}
			if cause.Count > 1 && cause.Item != "" {
				example = "such as " + example
			}
			fmt.Fprintf(&out, "  %s %s, %s\n", grouped(cause.Count), category, example)
		}
		if len(causes) > 0 && report.plan == nil {
			fmt.Fprintf(&out, "    Next: %s\n", remedy(r, category))
		}
	}
	if r.Failed > 0 && report.plan == nil {
		fmt.Fprintf(&out, "  List them with `jetferry items %s --only failed`.\n", r.Name)
	}
	if r.Orphaned > 0 && r.Pruned == 0 && r.Phase == kv.Done && r.Failed == 0 {
		fmt.Fprintln(&out, "  Orphaned items are no longer in the source; their records stay until a run with --prune.")
	}
	if report.plan != nil && r.Phase == kv.Done {
		fmt.Fprintf(&out, "  A plan cannot check, for %s.\n", strings.Join(report.plan.Unchecked, "; for "))
	}
	a.console.print(printable(out.String()))
}

func remedy(r coord.Report, category item.Category) string {
	again := fmt.Sprintf("`jetferry replay %s --category %s`", r.Name, category)
	if r.Kind == kv.Rollback {
		again = "roll back again"
	}
	if slices.ContainsFunc(r.Causes, func(c kv.Cause) bool { return c.Category == category && strings.HasPrefix(c.Message, kv.NotPruned) }) {
		return "fix the cause, then run with --prune again."
	}
	switch category {
	case item.Invalid:
		return "fix the source or the schema, and run again."
	case item.Duplicate:
		return "fix the source, or choose an identity that tells them apart, and run again."
	case item.Collision, item.Mapping:
		if r.Kind == kv.Rollback {
			return "do as the message says, then " + again + "."
		}
		return "fix the definition, then " + again + "."
	case item.Unavailable:
		return "once the destination is well, " + again + "."
	case item.Ambiguous:
		return fmt.Sprintf("look for each record at the destination, give `jetferry resolve %s --id ID` its --key or --absent, then %s.", r.Name, again)
	case item.Reference:
		return "migrate what they refer to, or give `ref` a default, and run again."
	case item.Conflict:
		if !slices.ContainsFunc(r.Causes, func(c kv.Cause) bool { return strings.Contains(c.Message, "--force") }) {
			return "do as the message says, then " + again + "."
		}
		return "look at the records. Where what others did may go, " + again + " with --force."
	default:
		return "fix the cause, then " + again + "."
	}
}

type migrationsJSON[T any] struct {
	Migrations []T `json:"migrations"`
}

// reportJSON is a report as --json gives it.
type reportJSON struct {
	coord.Report
	plan *planJSON
}

// ofWhichJSON has the parts of `updated` and of `pruned` whose records were there before jetferry.
type ofWhichJSON struct {
	Overwritten int `json:"overwritten"`
	Restored    int `json:"restored"`
}

type planJSON struct {
	Plan      bool            `json:"plan"`
	Changes   []dryrun.Change `json:"changes"`
	Unmet     []string        `json:"fields_no_item_has"`
	Nulls     []nullJSON      `json:"nulls_in_strings"`
	Unchecked []string        `json:"cannot_check"`
}

// MarshalJSON implements json.Marshaler.
func (r reportJSON) MarshalJSON() ([]byte, error) {
	out := fmt.Appendf(nil, `{"name":%q,"run":%d`, r.Name, r.Run)
	for _, c := range countsOf(r.Report) {
		out = fmt.Appendf(out, `,%q:%d`, c.name, c.n)
	}
	more, err := json.Marshal(struct {
		OfWhich     ofWhichJSON    `json:"of_which,omitzero"`
		Altered     kv.Alterations `json:"altered,omitempty"`
		NotLookedAt []string       `json:"not_looked_at,omitempty"`
		*planJSON
	}{ofWhichJSON{r.Overwritten, r.Returned}, r.Altered, r.NotLookedAt, r.plan})
	if err != nil || len(more) == len("{}") {
		return append(out, '}'), err
	}
	return append(append(out, ','), more[1:]...), nil
}

func printJSON[T any](value T) {
	// An encoder ends each value with a newline. A closed pipe ends the process by itself.
	_ = json.MarshalEncode(jsontext.NewEncoder(os.Stdout), value, json.Deterministic(true))
}
