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
	RunState = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_run_state",
		Help: "1 for the state of the latest run, and 0 for the other states.",
	}, []string{"migration", "state"})
	Complete = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_migration_complete",
		Help: "1 if the latest scan has reached the end of the source, and nothing is pending.",
	}, []string{"migration"})
	Failed = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_items_failed",
		Help: "Items whose failure is not mended yet.",
	}, []string{"migration"})
	Pending = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_items_pending",
		Help: "Items that were read, and have no outcome yet.",
	}, []string{"migration"})
	WaitingCommands = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_commands_waiting",
		Help: "Rollback commands that no rollbacker is serving yet.",
	}, []string{"migration"})
	RefusedCommands = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "jetferry_commands_refused_total",
		Help: "Rollback commands that this process has refused.",
	}, []string{"migration"})
	Unable = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_replica_unable",
		Help: "1 for the reason why this process cannot work, and 0 for the other reasons.",
	}, []string{"reason"})
	Lag = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_follow_lag_seconds",
		Help: "Time that a change at a followed source may have waited.",
	}, []string{"migration"})
	HeldLog = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "jetferry_follow_held_bytes",
		Help: "Log that a source keeps for a follower's slot.",
	}, []string{"slot"})
)
