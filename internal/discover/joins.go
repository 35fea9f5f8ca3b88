package discover

import (
	"context"
	"errors"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

var errJoinChanged = errors.New("a joined source has changed")

// checkJoined is given the digest of the joins that are read whole, on the source's goroutine and before
// any row. A change there leaves every item's `by` as it is, so only a scan from the start finds the items that it touches.
func (d *discovery) checkJoined(ctx context.Context, digest item.Hash) error {
	s := &d.scan
	earlier := s.joined.Swap(&digest)
	if (s.since != nil || s.resumed) && *earlier != digest {
		return errJoinChanged
	}
	if last := d.leader.Run.State.Scan; last == nil || last.Mark == nil || last.Joined == digest {
		return nil
	}
	// The join may be changed back after a run that wrote only some items.
	return d.leader.ChangeState(ctx, (*kv.MigrationState).DropJoinDigest)
}

// notLookedAt names the related sources in which an incremental scan sees only the rows of changed items.
func (d *discovery) notLookedAt() (names []string) {
	if d.scan.since == nil {
		return nil
	}
	if d.def.Children != nil && d.def.Source.Uses(connector.Since) {
		names = append(names, "children")
	}
	for _, join := range d.def.Join {
		if !join.ReadWhole() {
			names = append(names, "join "+join.Name)
		}
	}
	return names
}
