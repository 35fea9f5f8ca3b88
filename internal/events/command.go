package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// A Command asks for a rollback of everything, of some items, or of one run.
type Command struct {
	All   bool            `json:"all"`
	IDs   []item.Identity `json:"ids"`
	Run   int             `json:"run"`
	Force bool            `json:"force"`
}

// ParseCommand is strict, because a misread command would undo the wrong things.
func ParseCommand(data []byte) (Command, error) {
	var c Command
	var given map[string]any
	err := errors.Join(json.Unmarshal(data, &given), json.Unmarshal(data, &c, json.RejectUnknownMembers(true)))
	delete(given, "force")
	selects := c.All || len(c.IDs) > 0 || c.Run > 0
	if err != nil || len(given) != 1 || !selects {
		return Command{}, fmt.Errorf(`%q is no command; send one of {"all":true}, {"ids":["a"]} or {"run":3}, with an optional "force":true`,
			item.Shorten(string(data), 200))
	}
	return c, nil
}

// Commands holds one migration's rollback commands.
type Commands struct {
	stream    *broker.Stream
	migration string
}

// OpenCommands opens the namespace's rollback stream.
func OpenCommands(ctx context.Context, conn *broker.Conn, migration string) (*Commands, error) {
	stream, err := conn.Ensure(ctx, jetstream.StreamConfig{
		Name:     conn.Namespace + "-rollback",
		Subjects: []string{conn.Namespace + ".rollback.*"},
	}, "", false)
	return &Commands{stream, migration}, err
}

func (c *Commands) subject() string { return c.stream.Namespace + ".rollback." + c.migration }

// Latest gives the position of the newest command, which is zero if there is none.
func (c *Commands) Latest(ctx context.Context) (kv.CommandPosition, error) {
	m, err := c.stream.Last(ctx, c.subject())
	return kv.CommandPosition{Seq: m.Seq, Time: m.Time}, err
}

// Consumer opens the consumer that hands the rollbackers one command at a time.
func (c *Commands) Consumer(ctx context.Context, lease time.Duration) (jetstream.Consumer, error) {
	return c.stream.Consumer(ctx, jetstream.ConsumerConfig{
		Durable:       "rollback-" + c.migration,
		FilterSubject: c.subject(),
		AckWait:       lease,
		MaxAckPending: 1,
	}, false)
}
