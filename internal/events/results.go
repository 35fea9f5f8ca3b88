package events

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/kv"
)

// keptResults is how many results the stream keeps of each migration.
const keptResults = 1000

// Refused is the State of a command that is not served. That of a run is its phase.
const Refused = "refused"

// A Result tells how a run has ended, or why a command was refused.
type Result struct {
	// ID and Command are the id and the stream sequence of the rollback command, if there was one.
	ID        string         `json:"id,omitzero"`
	Command   uint64         `json:"command,omitzero"`
	Migration string         `json:"migration"`
	Run       int            `json:"run,omitzero"`
	Kind      kv.Kind        `json:"kind"`
	State     string         `json:"state"`
	Reason    string         `json:"reason,omitzero"`
	Counts    map[string]int `json:",embed"` //nolint:staticcheck // It does not know this option of the JSON library.
}

// Results holds those of all migrations of a namespace.
type Results struct{ stream *broker.Stream }

// OpenResults opens the namespace's results stream.
func OpenResults(ctx context.Context, conn *broker.Conn) (*Results, error) {
	stream, err := conn.Ensure(ctx, jetstream.StreamConfig{
		Name:              conn.Namespace + "-results",
		Subjects:          []string{conn.Namespace + ".results.*"},
		MaxMsgsPerSubject: keptResults,
		AllowDirect:       true,
	}, "", false)
	return &Results{stream}, err
}

func (r *Results) subject(migration string) string {
	return r.stream.Namespace + ".results." + migration
}

// Publish stores a result, unless one of the same run or command came in the last two minutes. id tells those apart.
func (r *Results) Publish(ctx context.Context, id string, result Result) error {
	data, err := json.Marshal(result, json.Deterministic(true))
	if err == nil {
		_, err = r.stream.Commit(ctx, &nats.Msg{Subject: r.subject(result.Migration), Data: data, Header: nats.Header{jetstream.MsgIDHeader: {id}}})
	}
	if err != nil {
		return fmt.Errorf("publish on %s: %w", r.subject(result.Migration), err)
	}
	return nil
}

// Has reports whether a result was published with an id, however long ago.
func (r *Results) Has(ctx context.Context, migration, id string) (found bool, _ error) {
	last, err := r.stream.Last(ctx, r.subject(migration))
	if err != nil || last.Seq == 0 || last.Header.Get(jetstream.MsgIDHeader) == id {
		return last.Seq > 0, err
	}
	_, err = r.stream.Scan(ctx, r.subject(migration), 0, 0, func(m *broker.Message) error {
		found = found || m.Header.Get(jetstream.MsgIDHeader) == id
		return nil
	})
	return found, err
}

// Latest gives a migration's newest result, which is zero if there is none.
func (r *Results) Latest(ctx context.Context, migration string) (result Result, _ error) {
	last, err := r.stream.Last(ctx, r.subject(migration))
	if err != nil {
		return result, err
	}
	return result, last.Decode(&result)
}
