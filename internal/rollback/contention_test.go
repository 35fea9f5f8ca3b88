package rollback

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

func TestADuplicateRowDoesNotHideTheKeyThatItsItemWantsBack(t *testing.T) {
	m := &coord.Migration{Targets: []*coord.Target{{Name: "d"}}}
	p := &planner{m: m, command: events.Command{Run: 2}, putBacks: putBacks{}}
	released := &tracking.Record{Destination: "d", Key: []byte(`{"id":1}`), State: tracking.Removed, Runs: []int{1, 2}, Previous: &tracking.Image{}}
	moved := &tracking.Item{Identity: "7", State: tracking.Migrated, Records: []*tracking.Record{released}}
	duplicate := &tracking.Item{Identity: "7", Row: 3, State: tracking.Failed}
	for _, tracked := range []*tracking.Item{moved, duplicate} {
		require.NoError(t, p.add(kv.Change{Token: tracked.Token(), Tracking: tracked}))
		require.Contains(t, p.putBacks, moved.Identity, "after %s", tracked.Token())
	}
}
