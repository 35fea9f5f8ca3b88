package follow

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/secret"
)

// A State is what a follower is doing.
type State string

// The states. Halted lasts until `jetferry resume`.
const (
	Copying   State = "copying"
	Following State = "following"
	Paused    State = "paused"
	Stopped   State = "stopped"
	Halted    State = "halted"
)

// IsLive reports whether a follower is there.
func (s State) IsLive() bool { return s != Stopped && s != Halted }

// Status is how one migration is followed.
type Status struct {
	State State `json:"state"`
	// By is "log" or "polling", and empty for a schema and before the first run.
	By string `json:"by,omitzero"`
	// LagSeconds is how long a change may have waited. It is nil before the first copy has ended.
	LagSeconds *float64 `json:"lag_seconds,omitzero"`
	// Slot names what keeps the log at the source, if anything does. HeldBytes is how much that is, or HeldUnknown says why that is not known.
	Slot        string `json:"slot,omitzero"`
	HeldBytes   *int64 `json:"held_bytes,omitzero"`
	HeldUnknown string `json:"held_unknown,omitzero"`
	// Reason says why it has ended, or what holds it up.
	Reason string `json:"reason,omitzero"`

	log kv.Log
}

// Describe gives nil for a migration that is not followed. It is given the other processes that are alive, and the time by NATS.
func Describe(fs *kv.Followers, migration string, replicas []*lease.Replica, now time.Time) *Status {
	record, halt := fs.Of(migration), fs.Halted[migration]
	if record == nil && halt == "" {
		return nil
	}
	record = cmp.Or(record, &kv.Follower{})
	member := record.Members[migration]
	s := &Status{State: Following, Reason: secret.Redact(record.Reason), log: record.Logs[member.Log]}
	if s.log.Drop != "" {
		s.Slot = member.Log
	}
	switch {
	case halt != "":
		s.State, s.Reason = Halted, haltedReason(migration, halt)
		return s
	case record.Holder == nil:
		s.State = Stopped
	case !slices.ContainsFunc(replicas, func(r *lease.Replica) bool { return r.ID == record.Holder.ID }):
		s.State, s.Reason = Stopped, "its process has died"
	case record.Paused:
		s.State, s.Reason = Paused, "it is paused until `jetferry resume`"
	case !record.Copied:
		s.State = Copying
	}
	switch {
	case member.Token != "":
		s.By = "log"
		if s.State.IsLive() && !s.log.CaughtUp.IsZero() {
			s.LagSeconds = new(float64(s.log.LagMS) / 1000)
		} else {
			s.LagSeconds = secondsSince(s.log.CaughtUp, now)
		}
	case !member.Polled.IsZero():
		s.By, s.LagSeconds = "polling", secondsSince(member.Polled, now)
	}
	return s
}

func secondsSince(then, now time.Time) *float64 {
	if then.IsZero() {
		return nil
	}
	return new(float64(max(now.Sub(then), 0).Milliseconds()) / 1000)
}

// AddHeld asks the sources how much log their slots hold back. A status may be nil.
func AddHeld(ctx context.Context, file *definition.File, statuses []*Status) {
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	asked := map[string]*Status{}
	for _, s := range statuses {
		if s == nil || s.Slot == "" {
			continue
		}
		if first := asked[s.Slot]; first != nil {
			s.HeldBytes, s.HeldUnknown = first.HeldBytes, first.HeldUnknown
			continue
		}
		asked[s.Slot] = s
		var held int64
		server, err := serverOf(file, s.log)
		if err == nil {
			held, err = server.Held(ctx, s.Slot)
		}
		if err != nil {
			s.HeldUnknown = secret.Redact(err.Error())
		} else {
			s.HeldBytes = &held
		}
	}
}
