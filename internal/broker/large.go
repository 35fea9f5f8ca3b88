package broker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/jetferry/jetferry/internal/format"
)

// Large keeps one migration's values that do not fit in a message, in the object store.
// The message then holds a pointer. Objects never change, and those of Pack are named migration/run/random.
type Large struct {
	stream    *Stream
	store     jetstream.ObjectStore
	migration string
}

type pointer struct {
	V     format.Version `json:"v"`
	Large string         `json:"large"`
}

func (c *Conn) largeBucket() string { return c.Namespace + "-large" }

// Large opens the namespace's object store.
func (c *Conn) Large(ctx context.Context, migration string) (*Large, error) {
	bucket := c.largeBucket()
	if err := c.refuseSharedSubjects(ctx, "OBJ_"+bucket, "$O."+bucket+".C.probe"); err != nil {
		return nil, err
	}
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
	if stream.missing() {
		return l, nil
	}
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
func (c *Conn) MaxInline() int {
	limit := c.NATS.MaxPayload()
	if c.Domain() != "" {
		// The leader's answers are in base64, and one above max_payload breaks a leaf node's link.
		limit = limit / 4 * 3
	}
	return int(min(limit, 1<<20)) - 4096
}

// Admit is Stream.Admit for an object.
func (l *Large) Admit(ctx context.Context, size int) error { return l.stream.Admit(ctx, size) }

// Put stores an object, and gives its name, which begins with folder.
func (l *Large) Put(ctx context.Context, folder string, data []byte) (name string, _ error) {
	put := func(ctx context.Context) error {
		name = folder + "/" + nuid.Next()
		meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(l.stream.MaxInline())}}
		_, err := l.store.Put(ctx, meta, bytes.NewReader(data))
		return ExplainFull(err)
	}
	if err := l.stream.withRoom(ctx, len(data), func() error { return l.stream.Do(ctx, put) }); err != nil {
		return "", fmt.Errorf("store a large value: %w", err)
	}
	return name, nil
}

// ErrObjectLost says that an object is missing, or not as it was stored.
var ErrObjectLost = errors.New("the object store lacks it")

// Get reads an object. Any replica answers, so at first even "not found" proves nothing, and
// it tries again for as long as stillWanted gives no error.
func (l *Large) Get(ctx context.Context, name string, stillWanted func() error) (data []byte, _ error) {
	start := time.Now()
	err := l.stream.Do(ctx, func(ctx context.Context) (err error) {
		data, err = l.read(ctx, name)
		lost := errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrDigestMismatch)
		switch {
		case err == nil:
			return nil
		case time.Since(start) < maxMissingWait && (!lost || l.stream.Replicated()):
			return cmp.Or(stillWanted(), errStale)
		case lost:
			return cmp.Or(stillWanted(), ErrObjectLost)
		}
		return err
	})
	return data, err
}

// read is one attempt at Get. The client library would read through a consumer with one copy, which an account may not allow.
func (l *Large) read(ctx context.Context, name string) ([]byte, error) {
	if l.stream.missing() {
		return nil, jetstream.ErrObjectNotFound
	}
	info, err := l.store.GetInfo(ctx, name)
	if err != nil {
		return nil, err
	}
	data, digest := make([]byte, 0, info.Size), sha256.New()
	_, err = l.stream.Scan(ctx, "$O."+l.stream.largeBucket()+".C."+info.NUID, 0, 0, func(chunk *Message) error {
		data = append(data, chunk.Data...)
		digest.Write(chunk.Data)
		return nil
	})
	if err == nil && jetstream.GetObjectDigestValue(digest) != info.Digest {
		return nil, jetstream.ErrDigestMismatch
	}
	return data, err
}

// noteSubject is among those of chunks, so that clients of the object store see no object there.
func (l *Large) noteSubject() string {
	return "$O." + strings.TrimPrefix(l.stream.Name, "OBJ_") + ".C.note." + l.migration
}

// UpdateNote replaces the one small value that is kept for the migration beside its objects by what change makes of it, unless that is nil.
func (l *Large) UpdateNote(ctx context.Context, change func(old Message) ([]byte, error)) error {
	for conflicted := false; ; conflicted = true {
		old, err := l.Note(ctx)
		if err != nil {
			return err
		}
		data, err := change(old)
		if err != nil || data == nil {
			return err
		}
		note := &nats.Msg{Subject: l.noteSubject(), Data: data, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
		// A value whose bytes have changed on disk reads as none, and yet is in the way.
		if old.Seq > 0 || !conflicted {
			If(note, note.Subject, old.Seq)
		}
		if _, err := l.stream.Commit(ctx, note); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// Note reads that value from the leader. It is zero if there is none.
func (l *Large) Note(ctx context.Context) (Message, error) {
	return l.stream.Last(ctx, l.noteSubject())
}

// HasNote reports whether a migration has a note. It creates nothing.
func (c *Conn) HasNote(ctx context.Context, migration string) (bool, error) {
	large := &Large{stream: &Stream{Conn: c, Name: "OBJ_" + c.largeBucket()}, migration: migration}
	if err := large.stream.open(ctx); err != nil {
		return false, err
	}
	note, err := large.Note(ctx)
	return note.Seq > 0, err
}

// Pack gives what a message should carry for some data: that itself, or past limit bytes a pointer to a new object.
func (l *Large) Pack(ctx context.Context, run int, data []byte, limit int) ([]byte, error) {
	if len(data) <= limit {
		return data, nil
	}
	name, err := l.Put(ctx, l.migration+"/"+strconv.Itoa(run), data)
	if err != nil {
		return nil, err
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
	name := ObjectOf(data)
	if name == "" {
		return data, nil
	}
	data, err := l.Get(ctx, name, func() error { return nil })
	if err != nil {
		return nil, fmt.Errorf("read object %s of %s: %w", name, subject, err)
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

// Delete removes an object, unless the name is empty. What it misses, DeleteWhere removes.
func (l *Large) Delete(ctx context.Context, name string) {
	if name != "" {
		ctx, cancel := context.WithTimeout(ctx, firstTimeout)
		defer cancel()
		_ = l.store.Delete(ctx, name)
	}
}

// Sweep removes the objects that Pack stored before a run, and that are not in use.
func (l *Large) Sweep(ctx context.Context, beforeRun int, inUse map[string]bool) error {
	prefix := l.migration + "/"
	return l.DeleteWhere(ctx, prefix, func(rest string) bool {
		number, _, _ := strings.Cut(rest, "/")
		run, _ := strconv.Atoi(number)
		return run < beforeRun && !inUse[prefix+rest]
	})
}

// DeleteWhere removes the objects whose name has a prefix, and a rest that is unwanted.
func (l *Large) DeleteWhere(ctx context.Context, prefix string, unwanted func(rest string) bool) error {
	filter := "$O." + strings.TrimPrefix(l.stream.Name, "OBJ_") + ".M.>"
	_, err := l.stream.Scan(ctx, filter, 0, 0, func(m *Message) error {
		var info struct {
			Name    string `json:"name"`
			Deleted bool   `json:"deleted"`
		}
		if err := json.Unmarshal(m.Data, &info); err != nil {
			return err
		}
		if rest, ours := strings.CutPrefix(info.Name, prefix); !ours || info.Deleted || !unwanted(rest) {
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
