package upgrade

import (
	"context"
	"fmt"
	"time"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
)

// maxStill is how long a heartbeat is watched. A live process beats at least once a second.
const maxStill = 3 * time.Second

// RefuseEarlierRelease gives an error if a process of format 1 is at work in the namespace. It must come
// before this process's first heartbeat, which that one cannot read. One that is frozen is left to the fence.
func RefuseEarlierRelease(ctx context.Context, conn *broker.Conn) error {
	firstBeats := map[string]time.Time{}
	for start := time.Now(); ; {
		replicas, err := lease.Recent(ctx, conn, format1)
		if err != nil {
			return err
		}
		undecided := false
		for _, r := range replicas {
			if r.V != format1 {
				continue
			}
			if first, seen := firstBeats[r.ID]; !seen {
				firstBeats[r.ID] = r.LastBeat
			} else if r.LastBeat.After(first) {
				return fmt.Errorf("an earlier release is at work in this namespace: %s on %s; end all its processes, and then run this again", r.Program, r.Holder)
			}
			undecided = undecided || time.Since(start) < min(maxStill, time.Duration(r.LeaseMS)*time.Millisecond)
		}
		if !undecided {
			return nil
		}
		if err := retry.Sleep(ctx, 2*pollEvery); err != nil {
			return err
		}
	}
}
