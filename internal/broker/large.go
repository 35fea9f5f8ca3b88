package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/jetferry/jetferry/internal/format"
)

// Large keeps one migration's values that do not fit in a message, in the object store.
// The message then holds a pointer. Objects are named migration/run/random, and never change.
type Large struct {
	stream    *Stream
	store     jetstream.ObjectStore
	migration string
}

type pointer struct {
	V     format.Version `json:"v"`
	Large string         `json:"large"`
}

// Large opens the namespace's object store.
func (c *Conn) Large(ctx context.Context, migration string) (*Large, error) {
	bucket := c.Namespace + "-large"
	stream, err := c.Ensure(ctx, jetstream.StreamConfig{
		Name:        "OBJ_" + bucket,
		Subjects:    []string{"$O." + bucket + ".C.>", "$O." + bucket + ".M.>"},
		Discard:     jetstream.DiscardNew,
		AllowRollup: true,
		AllowDirect: true,
	}, "", false)
	if err != nil {
		return nil, err
	}
	l := &Large{stream: stream, migration: migration}
	return l, c.Do(ctx, func(ctx context.Context) (err error) {
		l.store, err = c.JS.ObjectStore(ctx, bucket)
		// Another process may just have created it, and not every node knows yet.
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			return jetstream.ErrStreamNotFound
		}
		return err
	})
}

// MaxInline is the size of the largest value that a message holds itself.
func (c *Conn) MaxInline() int { return int(min(c.NATS.MaxPayload(), 1<<20)) - 4096 }

// Pack gives what a message should carry for some data: that itself, or past limit bytes a pointer to a new object.
func (l *Large) Pack(ctx context.Context, run int, data []byte, limit int) ([]byte, error) {
	if len(data) <= limit {
		return data, nil
	}
	var name string
	err := l.stream.Do(ctx, func(ctx context.Context) error {
		name = fmt.Sprintf("%s/%d/%s", l.migration, run, nuid.Next())
		meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(l.stream.MaxInline())}}
		_, err := l.store.Put(ctx, meta, bytes.NewReader(data))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("store a large value: %w", err)
	}
	return json.Marshal(pointer{Large: name})
}

// Unpack decodes the JSON that Pack was given.
func (l *Large) Unpack(ctx context.Context, subject string, data []byte, value any) error {
	data, err := l.Bytes(ctx, subject, data)
	if err != nil {
		return err
	}
	return Decode(subject, data, value)
}

// Bytes gives the data that Pack was given.
func (l *Large) Bytes(ctx context.Context, subject string, data []byte) ([]byte, error) {
	if name := ObjectOf(data); name != "" {
		start := time.Now()
		err := l.stream.Do(ctx, func(ctx context.Context) (err error) {
			data, err = l.store.GetBytes(ctx, name)
			// Any replica answers, so at first even "not found" proves nothing.
			if err != nil && time.Since(start) < maxMissingWait {
				return errStale
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read object %s of %s: %w", name, subject, err)
		}
	}
	return data, nil
}

// ObjectOf names the object that packed data points to, if any.
func ObjectOf(data []byte) string {
	var p pointer
	if !bytes.Contains(data[:min(len(data), 20)], []byte(`,"large":`)) || json.Unmarshal(data, &p) != nil {
		return ""
	}
	return p.Large
}

// Discard removes the object that packed data points to. What it misses, Sweep removes.
func (l *Large) Discard(ctx context.Context, data []byte) {
	if name := ObjectOf(data); name != "" {
		ctx, cancel := context.WithTimeout(ctx, firstTimeout)
		defer cancel()
		_ = l.store.Delete(ctx, name)
	}
}

// Sweep removes the objects that were stored before a run and are not in use.
func (l *Large) Sweep(ctx context.Context, beforeRun int, inUse map[string]bool) error {
	filter := "$O." + strings.TrimPrefix(l.stream.Name, "OBJ_") + ".M.>"
	_, err := l.stream.Scan(ctx, filter, 0, 0, func(m *Message) error {
		var info struct {
			Name    string `json:"name"`
			Deleted bool   `json:"deleted"`
		}
		if err := json.Unmarshal(m.Data, &info); err != nil {
			return err
		}
		rest, ours := strings.CutPrefix(info.Name, l.migration+"/")
		number, _, _ := strings.Cut(rest, "/")
		if run, _ := strconv.Atoi(number); !ours || info.Deleted || run >= beforeRun || inUse[info.Name] {
			return nil
		}
		return l.stream.Do(ctx, func(ctx context.Context) error {
			if err := l.store.Delete(ctx, info.Name); !errors.Is(err, jetstream.ErrObjectNotFound) {
				return err
			}
			return nil
		})
	})
	return err
}
