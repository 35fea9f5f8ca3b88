package cli

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/kv"
)

const (
	drawEvery = 100 * time.Millisecond
	logEvery  = 5 * time.Second
	barWidth  = 16
	// rateWindow is how far back the rate looks.
	rateWindow = 15 * time.Second
)

// A meter is the engine.Watcher that shows one run: as a bar on a terminal, and otherwise as log lines.
type meter struct {
	app          *app
	start, shown time.Time
	samples      []sample
	bar          progressBar
}

type sample struct {
	at        time.Time
	processed int
}

func (m *meter) Progress(r coord.Report) {
	console, now := m.app.console, time.Now()
	switch {
	case m.shown.IsZero() && !console.terminal:
		slog.Info("run opened", "migration", r.Name, "run", r.Run, "kind", string(r.Kind))
	case console.terminal && now.Sub(m.shown) >= drawEvery:
		console.show(&m.bar, progressLine(r, m.sampleRate(now, r)))
	case now.Sub(m.shown) >= logEvery:
		logReport("progress", r, slog.Int("unsettled", r.Unsettled), slog.Int("per_second", int(m.sampleRate(now, r))))
	default:
		return
	}
	m.shown = now
}

// sampleRate adds a sample and gives the recent items per second. It counts only items that went
// through the queue, since the others say nothing of the time left.
func (m *meter) sampleRate(now time.Time, r coord.Report) float64 {
	if m.samples == nil {
		m.samples = []sample{{m.start, 0}}
	}
	m.samples = append(m.samples, sample{now, r.Advanced() - r.Unchanged - r.Skipped})
	for len(m.samples) > 2 && now.Sub(m.samples[0].at) > rateWindow {
		m.samples = m.samples[1:]
	}
	first, last := m.samples[0], m.samples[len(m.samples)-1]
	return float64(last.processed-first.processed) / now.Sub(first.at).Seconds()
}

func (m *meter) Ended(result engine.Result) {
	m.app.console.show(&m.bar, "")
	m.app.summarise(result, time.Since(m.start))
}

func progressLine(r coord.Report, rate float64) string {
	filled := barWidth * r.Advanced() / max(r.Read, r.Advanced(), 1)
	total, eta := grouped(r.Read), "ETA –"
	if rate > 0 {
		eta = "ETA " + (time.Duration(float64(max(r.Read-r.Advanced(), 0))/rate) * time.Second).String()
	}
	if r.Phase == kv.Discovering {
		// The source is still being read, so both are lower bounds.
		total, eta = total+"+", strings.Replace(eta+"+", "–+", "–", 1)
	}
	if r.Paused {
		eta = "paused"
	}
	outcomes := listCounts(r, func(_ int, c kv.Count) bool { return c.N > 0 && c.Name != "read" && c.Name != "pending" })
	return fmt.Sprintf("%s %s%s %s/%s  %s/s  %s  %s", r.Name, strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled),
		grouped(r.Advanced()), total, grouped(int(rate)), eta, outcomes)
}
