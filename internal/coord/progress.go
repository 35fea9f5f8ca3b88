package coord

import (
	"strconv"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
)

func batchName(run *kv.Run, slot int) string { return run.ID + "." + strconv.Itoa(slot) }

// ShowProgress has the heartbeat tell how many items of a batch are written, until done is called.
func (m *Migration) ShowProgress(run *kv.Run, slot int, written func() int) (done func()) {
	return m.Heartbeat.WorkOn(batchName(run, slot), written)
}

// Unsettled counts the items of the monitor's run that some replicas have written, and that have no outcome yet.
func Unsettled(monitor *kv.Monitor, replicas []*lease.Replica) (items int) {
	for slot, holder := range monitor.Held() {
		for _, r := range replicas {
			if r.ID == holder.ID {
				items += r.Written[batchName(monitor.Run, slot)]
			}
		}
	}
	return items
}
