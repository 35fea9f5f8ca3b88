package rollback

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/suggest"
)

const straysEvery = time.Second

// Strays lists the names for which commands were published, and that no migration of m's namespace has.
// A migration of another definition counts once some process has opened it.
func Strays(ctx context.Context, m *coord.Migration) (strays []string, _ error) {
	names, err := m.Commands.Names(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		exists := slices.Contains(m.Def.File.Names(), name)
		if !exists && item.IsToken(name) {
			exists, err = kv.Exists(ctx, m.Node.Conn, name)
		}
		if err != nil {
			return nil, err
		}
		if !exists {
			strays = append(strays, name)
		}
	}
	return strays, nil
}

// RefuseStrays gives the commands for those names a result until ctx ends, since no Commander ever takes them.
func RefuseStrays(ctx context.Context, m *coord.Migration) {
	for retry.Sleep(ctx, straysEvery) == nil {
		if err := refuseStrays(ctx, m); err != nil && ctx.Err() == nil {
			slog.Warn("cannot refuse commands for unknown migrations", "error", err)
			_ = retry.Sleep(ctx, time.Minute)
		}
	}
}

func refuseStrays(ctx context.Context, m *coord.Migration) error {
	strays, err := Strays(ctx, m)
	if err != nil {
		return err
	}
	for _, name := range strays {
		reason := fmt.Errorf("there is no migration %q", name)
		if nearest := suggest.Nearest(name, m.Def.File.Names()); nearest != "" {
			reason = fmt.Errorf("%w; did you mean %q?", reason, nearest)
		}
		err := m.Commands.For(name).Drain(ctx, func(body []byte, position kv.CommandPosition) error {
			return m.Node.PublishRefusal(ctx, name, body, position, reason)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
