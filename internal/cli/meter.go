package cli

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
)

const (
	drawEvery = 100 * time.Millisecond
	logEvery  = 5 * time.Second
	barWidth  = 16
	// rateWindow is how far back the rate looks.
	rateWindow = 15 * time.Second
)

// A meter shows one run's progress: as a bar on a terminal, and otherwise as log lines.
type meter struct {
	console      *console
	start, shown time.Time
	samples      []sample
	bar          progressBar
}

type sample struct {
	at      time.Time
	settled int
}

func (c *console) meter() *meter { return &meter{console: c, start: time.Now()} }

func (m *meter) elapsed() time.Duration { return time.Since(m.start) }

func (m *meter) update(r coord.Report) {
	now := time.Now()
	switch {
	case m.shown.IsZero() && !m.console.terminal:
		slog.Info("run opened", "migration", r.Name, "run", r.Run, "kind", string(r.Kind))
	case m.console.terminal && now.Sub(m.shown) >= drawEvery:
		m.console.show(&m.bar, progressLine(r, m.rate(now, r)))
	case now.Sub(m.shown) >= logEvery:
		logReport("progress", r, slog.Int("per_second", int(m.rate(now, r))))
	default:
		return
	}
	m.shown = now
}

// rate counts only items that went through the queue, since the others say nothing of the time left.
func (m *meter) rate(now time.Time, r coord.Report) float64 {
	if m.samples == nil {
		m.samples = []sample{{m.start, 0}}
	}
	m.samples = append(m.samples, sample{now, r.Processed() - r.Unchanged - r.Skipped})
	for len(m.samples) > 2 && now.Sub(m.samples[0].at) > rateWindow {
		m.samples = m.samples[1:]
	}
	first, last := m.samples[0], m.samples[len(m.samples)-1]
	return float64(last.settled-first.settled) / now.Sub(first.at).Seconds()
}

func (m *meter) close() {
	if m.console.terminal {
		m.console.show(&m.bar, "")
	}
}

func progressLine(r coord.Report, rate float64) string {
	filled := barWidth * r.Processed() / max(r.Read, r.Processed(), 1)
	total, eta := grouped(r.Read), "ETA –"
	if rate > 0 {
		eta = "ETA " + (time.Duration(float64(r.Pending())/rate) * time.Second).String()
	}
	if r.Phase == kv.Discovering {
		// The source is still being read, so both are lower bounds.
		total, eta = total+"+", strings.Replace(eta+"+", "–+", "–", 1)
	}
	if r.Paused {
		eta = "paused"
	}
	return fmt.Sprintf("%s %s%s %s/%s  %s/s  %s  %s", r.Name, strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled),
		grouped(r.Processed()), total, grouped(int(rate)), eta, describe(r, false))
}
