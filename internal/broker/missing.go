package broker

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// Missing names a stream that this connection has opened and that is gone, if there is one. It asks only once for each.
func (c *Conn) Missing(ctx context.Context) (missing string, err error) {
	c.streams.Range(func(name, _ any) bool {
		_, err = c.JS.Stream(ctx, name.(string))
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			missing = name.(string)
		}
		return err == nil
	})
	return missing, err
}
