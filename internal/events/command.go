package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

const maxID = 200

// A Command asks for a rollback of everything, of some items, or of one run.
type Command struct {
	// ID is the sender's own name for it, which its result repeats.
	ID    string          `json:"id"`
	All   bool            `json:"all"`
	IDs   []item.Identity `json:"ids"`
	Run   int             `json:"run"`
	Force bool            `json:"force"`
}

// ParseCommand is strict, because a misread command would undo the wrong things.
// Beside an error, it gives the ID if that can be read.
func ParseCommand(data []byte) (Command, error) {
	var c Command
	var given map[string]any
	err := errors.Join(json.Unmarshal(data, &given), json.Unmarshal(data, &c, json.RejectUnknownMembers(true)))
	delete(given, "force")
	id, _ := given["id"].(string)
	delete(given, "id")
	if len(id) > maxID {
		return Command{}, fmt.Errorf("the command's id is longer than %d bytes", maxID)
	}
	selects := c.All || len(c.IDs) > 0 || c.Run > 0
	if err != nil || len(given) != 1 || !selects {
		return Command{ID: id}, fmt.Errorf(`%q is no command; send one of {"all":true}, {"ids":["a"]} or {"run":3}, with an optional "force":true and "id":"text"`,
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

// Latest gives the newest command and its position, which are zero if there is none. A malformed command selects nothing.
func (c *Commands) Latest(ctx context.Context) (Command, kv.CommandPosition, error) {
	m, err := c.stream.Last(ctx, c.subject())
	command, _ := ParseCommand(m.Data) // The rollbacker that takes it reports the error.
	return command, kv.CommandPosition{Seq: m.Seq, Time: m.Time}, err
}

// Consumer opens the consumer that hands the rollbackers one command at a time.
func (c *Commands) Consumer(ctx context.Context, lease time.Duration) (jetstream.Consumer, error) {
	return c.stream.Consumer(ctx, jetstream.ConsumerConfig{
		Durable:       c.durable(),
		FilterSubject: c.subject(),
		AckWait:       lease,
		MaxAckPending: 1,
	}, false)
}

func (c *Commands) durable() string { return "rollback-" + c.migration }

// Waiting counts the commands that are neither served to the end nor refused.
func (c *Commands) Waiting(ctx context.Context) (n int, err error) {
	err = c.stream.Do(ctx, func(ctx context.Context) error {
		stored, err := c.stream.Count(ctx, c.subject())
		n = int(stored)
		if n == 0 {
			return err
		}
		consumer, err := c.stream.JS.Consumer(ctx, c.stream.Name, c.durable())
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		n = int(consumer.CachedInfo().NumPending) + consumer.CachedInfo().NumAckPending
		return nil
	})
	return n, err
}

// Names lists the migrations of the namespace for which a command was published, whether they exist or not.
func (c *Commands) Names(ctx context.Context) ([]string, error) {
	names, err := c.stream.Subjects(ctx, c.For("*").subject())
	for i, subject := range names {
		names[i] = strings.TrimPrefix(subject, c.For("").subject())
	}
	slices.Sort(names)
	return names, err
}

// Drain passes on each command and then removes it. It is for a name that no rollbacker serves.
func (c *Commands) Drain(ctx context.Context, each func(body []byte, position kv.CommandPosition) error) error {
	for after := uint64(0); ; {
		m, err := c.stream.Next(ctx, c.subject(), after)
		if err != nil || m.Seq == 0 {
			return err
		}
		after = m.Seq
		// A name such as * matches the commands of others too.
		if m.Subject != c.subject() {
			continue
		}
		if err := each(m.Data, kv.CommandPosition{Seq: m.Seq, Time: m.Time}); err != nil {
			return err
		}
		if err := c.stream.Delete(ctx, m.Seq); err != nil {
			return err
		}
	}
}
