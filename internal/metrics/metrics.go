// Package metrics declares what a service shows to Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The metrics that every role adds to.
var (
	Items = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "jetferry_items_total",
		Help: "Items that this process gave an outcome.",
	}, []string{"migration", "outcome"})

	Latency = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "jetferry_destination_request_seconds",
		Help:    "Time that one request to a destination took.",
		Buckets: prometheus.ExponentialBuckets(0.001, 3, 10),
	}, []string{"migration", "destination", "operation"})

	Retries = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "jetferry_destination_retries_total",
		Help: "Requests to a destination that were tried again.",
	}, []string{"migration", "destination"})

	QueueDepth = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_queue_batches",
		Help: "Batches that are queued or being worked on, over all replicas.",
	}, []string{"migration", "queue"})
	Lag = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_follow_lag_seconds",
		Help: "Time that a change at a followed source may have waited.",
	}, []string{"migration"})
	HeldLog = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_follow_held_bytes",
		Help: "Log that a source keeps for a follower's slot.",
	}, []string{"slot"})
)
