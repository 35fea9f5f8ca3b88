package coord

import (
	"context"

	"github.com/jetferry/jetferry/internal/kv"
)

// Followers gives the store of all the namespace's followers.
func (m *Migration) Followers() kv.FollowerStore { return kv.OpenFollowers(m.large) }

// haltFollower keeps a follower from writing again what the run takes away. A follower looks at this once each of its own runs is open.
func (l *Leader) haltFollower(ctx context.Context) error {
	if kind := l.Run.Kind; kind != kv.Rollback && kind != kv.Forget && kind != kv.Import {
		return nil
	}
	_, err := l.Migration.Followers().Update(ctx, func(fs *kv.Followers) bool { return fs.Halt(l.Migration.Name, l.Run.Kind) })
	return err
}
