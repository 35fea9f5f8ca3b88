package ui

import (
	"slices"
	"time"
)

const (
	chartSpan = 5 * time.Minute
	// Replicas tell of their progress once a second, so a rate over less than this would only show spikes.
	smoothing = 5 * time.Second
)

// throughput keeps the recent rate at which items were processed, over all migrations.
type throughput struct {
	processed int
	samples   []sample
}

type sample struct {
	At        time.Time `json:"at"`
	Rate      float64   `json:"rate"`
	processed int
}

// addSample adds a point to the chart, at most one a second.
func (t *throughput) addSample(now time.Time) {
	next := sample{At: now, processed: t.processed}
	for _, earlier := range slices.Backward(t.samples) {
		age := now.Sub(earlier.At)
		if age < time.Second {
			return
		}
		next.Rate = float64(t.processed-earlier.processed) / age.Seconds()
		if age >= smoothing {
			break
		}
	}
	t.samples = append(slices.DeleteFunc(t.samples, func(s sample) bool { return now.Sub(s.At) > chartSpan }), next)
}
