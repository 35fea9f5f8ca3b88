package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// logf adds a line to the transcript. During a command, the caller holds w.mu.
func (w *world) logf(format string, args ...any) {
	w.transcript.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n")
}

func brief(fields item.Object) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] != nil {
			parts = append(parts, fmt.Sprint(name, "=", fields[name]))
		}
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func (w *world) logRequest(name string, request connector.Request, result connector.Result, f fault) {
	asked := name + " " + brief(request.Key)
	if request.Key == nil && request.Match != nil {
		asked += " matching " + brief(request.Match)
	}
	if request.Record != nil {
		asked += " " + brief(request.Record)
	}
	if len(request.Unset) > 0 {
		asked += fmt.Sprint(" unset ", request.Unset)
	}
	if request.Upload {
		asked += " with bytes"
	}
	answer := result.Absence + result.Task
	if result.Failure != nil {
		answer = result.Failure.Message
	} else if result.Record != nil {
		answer = brief(result.Record)
	}
	w.logf("    item %s: %s → %s %s", request.Item, asked, answer, f)
}

func (w *world) logOutcome(prefix string, o outcome) {
	w.logf("  %srun %d, %s", prefix, o.Run, o.counts())
	if o.err != nil && o.exit != exitKilled {
		w.logf("    %v", o.err)
	}
	for _, cause := range o.Causes {
		w.logf("    item %s: %s: %s", cause.Item, cause.Category, cause.Message)
	}
}

func (w *world) logState() {
	for _, id := range w.source.ids() {
		w.logf("  source      %s", brief(w.source[id]))
	}
	for _, r := range w.store.sorted() {
		w.logf("  destination %s", brief(r.fields))
	}
	for _, key := range slices.Sorted(maps.Keys(w.mirrored)) {
		w.logf("  mirror      %s", brief(w.mirrored[key]))
	}
	for _, t := range w.tracking.items {
		line := fmt.Sprintf("item %s %s", t.Identity, t.State)
		if t.Error != nil {
			line += fmt.Sprintf(" (%s)", t.Error.Category)
		}
		for _, r := range t.Records {
			line += fmt.Sprintf("; %s %s, runs %v", r.State, r.Key, r.Runs)
			if r.Linked {
				line += ", linked"
			} else if r.Before != nil {
				line += fmt.Sprintf(", before %s", r.Before.Values)
			}
		}
		w.logf("  tracking    %s", line)
	}
}
