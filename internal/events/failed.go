package events

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

// The server flushes its disk for each message that is deleted singly, so Remove and Sweep delete only so many.
const (
	maxRemoved = 16
	maxSwept   = 1000
)

// A Failure is the message of a failed item. It counts only while tracking points to it.
type Failure struct {
	V        format.Version `json:"v"`
	Run      int            `json:"run"`
	Identity item.Identity  `json:"identity,omitzero"`
	Row      int            `json:"row,omitzero"`
	Error    item.Failure   `json:"error"`
	Payload  jsontext.Value `json:"payload,omitzero"`
	Types    item.Types     `json:"types,omitzero"`

	// Token is the last part of the subject.
	Token string `json:"-"`
}

// Failed holds one migration's failed items.
type Failed struct {
	stream *broker.Stream
	large  *broker.Large
	prefix string
}

// OpenFailed opens the namespace's failed stream.
func OpenFailed(ctx context.Context, conn *broker.Conn, large *broker.Large, migration string) (*Failed, error) {
	stream, err := conn.Ensure(ctx, jetstream.StreamConfig{
		Name:               conn.Namespace + "-failed",
		Subjects:           []string{conn.Namespace + ".failed.>"},
		AllowDirect:        true,
		AllowAtomicPublish: true,
	}, "", false)
	return &Failed{stream, large, conn.Namespace + ".failed." + migration + "."}, err
}

// Subject is where an item's failure is published.
func (f *Failed) Subject(category item.Category, token string) string {
	return f.prefix + string(category) + "." + token
}

// Publish stores some failures, and gives the sequence of each.
func (f *Failed) Publish(ctx context.Context, failures []*Failure) (seqs []uint64, _ error) {
	for some := range slices.Chunk(failures, broker.MaxCommit) {
		first, err := f.commit(ctx, some)
		if err != nil {
			return nil, err
		}
		for i := range some {
			seqs = append(seqs, first+uint64(i))
		}
	}
	return seqs, nil
}

// commit stores failures at consecutive sequences from first, which takes far fewer fsyncs than one by one.
func (f *Failed) commit(ctx context.Context, failures []*Failure) (first uint64, err error) {
	messages := make([]*nats.Msg, len(failures))
	for i, failure := range failures {
		data, err := json.Marshal(failure)
		if err != nil {
			return 0, err
		}
		data, err = f.large.Pack(ctx, failure.Run, data, f.stream.MaxInline())
		if err != nil {
			return 0, err
		}
		messages[i] = &nats.Msg{Subject: f.Subject(failure.Error.Category, failure.Token), Data: data}
	}
	return f.stream.Commit(ctx, messages...)
}

// Get reads an item's failure at a sequence. It is nil if the message is gone.
func (f *Failed) Get(ctx context.Context, category item.Category, token string, seq uint64) (*Failure, error) {
	m, err := f.stream.At(ctx, seq)
	if err != nil || m.Subject != f.Subject(category, token) {
		return nil, err
	}
	failure := &Failure{}
	return failure, f.large.Unpack(ctx, m.Subject, m.Data, failure)
}

// Remove deletes a few messages that nothing points to any more, given as the subject for each
// sequence. More than a few it leaves for Sweep, which takes them together.
func (f *Failed) Remove(ctx context.Context, subjects map[uint64]string) error {
	if len(subjects) > maxRemoved {
		return nil
	}
	return f.delete(ctx, subjects)
}

// delete checks each subject, since a stream that was made anew uses sequences again.
func (f *Failed) delete(ctx context.Context, subjects map[uint64]string) error {
	var group errgroup.Group
	group.SetLimit(16)
	for seq, subject := range subjects {
		group.Go(func() error {
			if m, err := f.stream.At(ctx, seq); err != nil || m.Subject != subject {
				return err
			}
			return f.stream.Delete(ctx, seq)
		})
	}
	return group.Wait()
}

// Last gives the sequence of the newest failure, or 0.
func (f *Failed) Last(ctx context.Context) (uint64, error) {
	m, err := f.stream.Last(ctx, f.prefix+">")
	return m.Seq, err
}

// Sweep removes the messages up to a sequence that are not in use, and adds the objects
// of the others to objects. It may leave some for the next sweep.
func (f *Failed) Sweep(ctx context.Context, through uint64, inUse map[uint64]bool, objects map[string]bool) error {
	if len(inUse) == 0 {
		return f.stream.Purge(ctx, f.prefix+">", through)
	}
	unused, seen := map[uint64]string{}, map[uint64]bool{}
	keep := func(m *broker.Message) { seen[m.Seq], objects[broker.ObjectOf(m.Data)] = true, true }
	// In each category, one purge takes all that comes before the first message in use.
	purgeThrough, reachedUse := map[string]uint64{}, map[string]bool{}
	_, err := f.stream.Scan(ctx, f.prefix+">", 0, 0, func(m *broker.Message) error {
		category, _, _ := strings.Cut(strings.TrimPrefix(m.Subject, f.prefix), ".")
		switch {
		case inUse[m.Seq]:
			reachedUse[category] = true
			keep(m)
		case m.Seq > through:
		case !reachedUse[category]:
			purgeThrough[category] = m.Seq
		case len(unused) < maxSwept:
			unused[m.Seq] = m.Subject
		}
		return nil
	})
	if err != nil {
		return err
	}
	// A lagging replica may have missed some, and their objects must not be swept.
	for seq := range inUse {
		if seen[seq] {
			continue
		}
		if m, err := f.stream.At(ctx, seq); err != nil {
			return err
		} else if m.Seq != 0 {
			keep(&m)
		}
	}
	for category, seq := range purgeThrough {
		if err := f.stream.Purge(ctx, f.prefix+category+".>", seq); err != nil {
			return err
		}
	}
	return f.delete(ctx, unused)
}
