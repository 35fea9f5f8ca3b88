package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/destinations/dryrun"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// grouped gives a number with commas between its thousands.
func grouped(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// describeCounts lists the first count of a report, and the others that are not zero.
func describeCounts(r coord.Report) string {
	return listCounts(r, func(i int, c kv.Count) bool { return i == 0 || c.N > 0 })
}

func listCounts(r coord.Report, shown func(int, kv.Count) bool) string {
	var parts []string
	for i, c := range r.Named(r.Kind) {
		if shown(i, c) {
			parts = append(parts, grouped(c.N)+" "+c.Name)
		}
	}
	return strings.Join(parts, ", ")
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
	for _, c := range r.Named(r.Kind) {
		attrs = append(attrs, slog.Int(c.Name, c.N))
	}
	slog.LogAttrs(context.Background(), slog.LevelInfo, text, append(attrs, more...)...)
	if r.Phase == kv.Done || r.Phase == kv.Stopped {
		for _, a := range r.Altered {
			slog.Warn("the destination altered a field", "migration", r.Name, "destination", a.Destination, "field", a.Field, "count", a.Count,
				"example", a.Item, "sent", a.Sent, "stored", a.Stored)
		}
		for _, cause := range r.Causes {
			slog.Warn("items failed", "migration", r.Name, "category", string(cause.Category), "count", cause.Count,
				"example", cause.Item, "error", cause.Message, "next", remedyOf(r, cause))
		}
	}
}

// summarise tells how a run ended and what to do next: as text, or in the log where output is JSON.
func (a *app) summarise(result engine.Result, took time.Duration) {
	switch {
	case result.Run == 0 && result.Phase != kv.Done:
		// No run opened, and the command's error says why.
	case a.json || a.console.json:
		logSummary(result.Report)
	default:
		a.console.print(printable(summaryText(result, took)))
	}
}

func logSummary(r coord.Report) {
	logReport("run ended", r)
	if len(r.NotLookedAt) > 0 {
		slog.Info("changes in these alone are read only with --full", "migration", r.Name, "not_looked_at", strings.Join(r.NotLookedAt, ", "))
	}
	if len(r.Unmet) > 0 {
		slog.Warn("the mapping reads fields that no item has", "migration", r.Name, "fields", strings.Join(r.Unmet, ", "))
	}
}

func summaryText(result engine.Result, took time.Duration) string {
	r, plan := result.Report, result.Plan
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s: %s\n", r.Name, summaryTitle(result, took), describeCounts(r))
	if plan != nil {
		printChanges(&out, plan.Changes)
		for _, n := range plan.Nulls {
			fmt.Fprintf(&out, "  A null went into a string in %s of the records for %s: in item %s, %s.\n", grouped(n.Count), n.Destination, n.Item, n.NullText)
		}
	}
	if r.Overwritten > 0 {
		fmt.Fprintf(&out, "  Of the updated, %s had a record there before jetferry, now written over; its values are saved for a rollback.\n", grouped(r.Overwritten))
	}
	if r.Linked > 0 {
		fmt.Fprintf(&out, "  Of the unchanged, %s now link to a record that was there already, which stays as it is.\n", grouped(r.Linked))
	}
	if r.Returned > 0 {
		fmt.Fprintf(&out, "  Of the pruned, %s had a record there before jetferry, which is restored and not deleted.\n", grouped(r.Returned))
	}
	if r.Repeats > 0 {
		fmt.Fprintln(&out, "  Repeats are exact copies of an earlier item. They were passed over, and do not count as read.")
	}
	printAltered(&out, r.Altered)
	if len(r.Unmet) > 0 {
		fmt.Fprintf(&out, "  The mapping reads fields that no item has: %s. Check their spelling.\n", strings.Join(r.Unmet, ", "))
	}
	if len(r.NotLookedAt) > 0 {
		fmt.Fprintf(&out, "  Not looked at for the items that did not change: %s. --full reads them.\n", strings.Join(r.NotLookedAt, ", "))
	}
	printCauses(&out, result)
	if r.Phase != kv.Done {
		return out.String()
	}
	if r.Orphaned > 0 && r.Pruned == 0 && r.Failed == 0 {
		fmt.Fprintln(&out, "  Orphaned items are no longer in the source; their records stay until a run with --prune.")
	}
	if plan != nil {
		fmt.Fprintf(&out, "  A plan cannot check, for %s.\n", strings.Join(plan.Unchecked, "; for "))
	}
	return out.String()
}

func summaryTitle(r engine.Result, took time.Duration) string {
	run := fmt.Sprintf("run %d", r.Run)
	if r.Kind != kv.Migrate {
		run = string(r.Kind) + " " + run
	}
	switch {
	case r.Kind == kv.Rollback && r.Run == 0:
		return "nothing of that run can be undone, so nothing was changed"
	case r.Plan != nil && r.Phase == kv.Done:
		return "plan for " + run + ", nothing was changed"
	case r.Plan != nil:
		return "the plan did not finish"
	case r.Phase == kv.Sealed:
		return run + " is queued"
	case r.Phase == kv.Done:
		return run + " finished in " + took.Round(10*time.Millisecond).String()
	}
	return run + " did not finish"
}

func remedyOf(r coord.Report, cause kv.Cause) string {
	return engine.RemedyFor(r.Name, cause.Failure, r.Kind == kv.Rollback).Text
}

// printCauses lists the failures by category. A plan's get no remedy, since nothing has failed yet.
func printCauses(out io.Writer, r engine.Result) {
	for _, category := range item.Categories {
		causes := slices.DeleteFunc(slices.Clone(r.Causes), func(c kv.Cause) bool { return c.Category != category })
		for i, cause := range causes {
			example := cause.Message
			if cause.Item != "" {
				example = cause.Item + ": " + example
			}
			if cause.Count > 1 && cause.Item != "" {
				example = "such as " + example
			}
			fmt.Fprintf(out, "  %s %s, %s\n", grouped(cause.Count), category, example)
			if next := remedyOf(r.Report, cause); r.Plan == nil && (i == len(causes)-1 || next != remedyOf(r.Report, causes[i+1])) {
				fmt.Fprintf(out, "    Next: %s\n", next)
			}
		}
	}
	if r.Failed > 0 && r.Plan == nil {
		fmt.Fprintf(out, "  List them with `jetferry items %s --only failed`.\n", r.Name)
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
		if c.IsStatement {
			printStatement(out, c)
			continue
		}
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

func printStatement(out io.Writer, c dryrun.Change) {
	fmt.Fprintf(out, "  %s %s\n", c.Action, c.Identity)
	var record struct {
		SQL string `json:"sql"`
	}
	_ = json.Unmarshal(c.Record, &record) // A drop has no record.
	for line := range strings.Lines(record.SQL) {
		fmt.Fprintf(out, "      %s\n", strings.TrimRight(line, "\r\n"))
	}
}
