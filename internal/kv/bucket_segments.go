package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/tracking"
)

func segmentKey(half, slot int) string {
	return segmentPrefix + strconv.Itoa(half) + "." + strconv.Itoa(slot)
}

// placeOf reports false unless a subject is that of a segment.
func (b *bucket) placeOf(subject string) (half, slot int, ok bool) {
	_, err := fmt.Sscanf(strings.TrimPrefix(subject, b.nats.Subject(segmentPrefix)), "%d.%d", &half, &slot)
	return half, slot, err == nil
}

// ErrDamaged says that a bucket lacks some of what was stored in it.
var ErrDamaged = errors.New("tracking is damaged or only partly restored")

func (b *bucket) damaged(what string) error {
	return fmt.Errorf("%w: %s. Restore all of a backup, or an export with `jetferry import --force`. "+
		"`jetferry forget %s` starts afresh, and leaves the records that were written", ErrDamaged, what, b.migration)
}

// unreadable is no ErrDamaged, since nothing may try to replace such tracking: the server can get stuck on it.
func (b *bucket) unreadable(key string) error {
	return errors.New(b.damaged(fmt.Sprintf("NATS can neither read nor replace %s. Try `jetferry export`, and in a cluster another leader "+
		"of the stream, and only then remove the stream %s, which in a state folder is the folder of that name", key, b.nats.Name)).Error())
}

// missing gives the error for a final segment that could not be read.
func (b *bucket) missing(ctx context.Context, l *Ledger, slot int, found *segment) error {
	key := segmentKey(l.Half, slot)
	if listed, _ := b.nats.Subjects(ctx, b.nats.Subject(key)); len(listed) > 0 && found.revision.IsZero() {
		return b.unreadable(key)
	}
	return b.damaged(fmt.Sprintf("segment %d of %d is missing", slot, l.lastBegun()))
}

// readSegment reads a slot from the stream's leader.
func (b *bucket) readSegment(ctx context.Context, half, slot int) (*segment, error) {
	m, err := b.nats.Last(ctx, b.nats.Subject(segmentKey(half, slot)))
	if err != nil {
		return nil, err
	}
	return b.parse(&m)
}

func (b *bucket) parse(m *broker.Message) (*segment, error) {
	s, err := parseSegment(m)
	if _, newer := errors.AsType[format.NewerError](err); err != nil && !newer {
		err = b.damaged(b.nats.Key(m) + " is no segment")
	}
	return s, err
}

// readSlot is a faster readSegment. Any replica may answer for a final segment, since that never changes.
func (b *bucket) readSlot(ctx context.Context, l *Ledger, slot int) (*segment, error) {
	m, err := b.nats.LastFromAny(ctx, b.nats.Subject(segmentKey(l.Half, slot)))
	if err != nil {
		return nil, err
	}
	if s, err := b.parse(&m); err == nil && s.of(l) && s.Claim.Final() {
		return s, nil
	}
	return b.readSegment(ctx, l.Half, slot)
}

// entriesOf gives ErrConflict if the segment's object is gone because the segment has been replaced.
func (b *bucket) entriesOf(ctx context.Context, half int, s *segment) (_ []tracking.Entry, err error) {
	key, body := segmentKey(half, s.Slot), s.body
	if s.Object != "" {
		body, err = b.large.Get(ctx, s.Object, func() error {
			latest, err := b.nats.Last(ctx, b.nats.Subject(key))
			if err == nil && latest.Seq != s.revision.seq {
				return ErrConflict
			}
			return err
		})
	}
	if errors.Is(err, broker.ErrObjectLost) {
		return nil, b.damaged(fmt.Sprintf("the object store lacks the tracking of %s, or part of it", key))
	}
	if err != nil {
		return nil, err
	}
	entries, err := s.unpack(body)
	if err != nil {
		return nil, b.damaged(key + " is not as it was written")
	}
	return entries, nil
}

// maxHeadBytes is room for a segment's line of JSON, whose claim may list causes and alterations.
const maxHeadBytes = 128 << 10

// needsObject reports whether a segment's entries go to the object store.
func (b *bucket) needsObject(s *segment) bool {
	room := b.nats.MaxInline()
	return len(s.body) > room-min(maxHeadBytes, room/2)
}

// admit gives broker.ErrFull unless a segment leaves room for a rollback.
func (b *bucket) admit(ctx context.Context, s *segment) error {
	if b.needsObject(s) {
		return b.large.Admit(ctx, len(s.body))
	}
	return b.nats.Admit(ctx, len(s.body))
}

// writeSegment stores a segment in place of the one at its revision.
func (b *bucket) writeSegment(ctx context.Context, half int, s *segment) error {
	if b.needsObject(s) {
		object, err := b.large.Put(ctx, fmt.Sprintf("%s%d/%d", b.objectPrefix(), s.Era, s.Stamp), s.body)
		if err != nil {
			return err
		}
		s.Object, s.body = object, nil
	}
	data, err := s.marshal()
	if err != nil {
		return err
	}
	s.revision, err = b.swap(ctx, segmentKey(half, s.Slot), data, s.revision)
	return err
}

// swap stores a value in place of the one at a revision.
func (b *bucket) swap(ctx context.Context, key string, data []byte, at Revision) (Revision, error) {
	subject := b.nats.Subject(key)
	seq, err := b.nats.Commit(ctx, broker.If(&nats.Msg{Subject: subject, Data: data}, subject, at.seq))
	// A value whose bytes have changed on disk reads as none, and yet is in the way.
	for tries := 0; errors.Is(err, ErrConflict) && at.IsZero(); tries++ {
		if m, err := b.nats.Last(ctx, subject); err != nil || m.Seq > 0 {
			break
		}
		if again, err := b.waitToReread(ctx, tries); !again {
			return at, cmp.Or(err, b.unreadable(key))
		}
	}
	return Revision{seq}, err
}

// objectPrefix starts the name of each segment's object. Its era and its stamp follow.
func (b *bucket) objectPrefix() string { return b.migration + ".seg/" }

// overwrite stores a final segment in place of whatever an earlier era or attempt has left in its slot.
// It gives ErrConflict only if a later run or era has written there.
func (b *bucket) overwrite(ctx context.Context, half int, s *segment) error {
	for {
		m, err := b.nats.Last(ctx, b.nats.Subject(segmentKey(half, s.Slot)))
		if err != nil {
			return err
		}
		// What cannot be parsed is in nobody's ledger, and may go.
		old, _ := parseSegment(&m)
		if old.Stamp > s.Stamp {
			return ErrConflict
		}
		s.revision = old.revision
		if err := b.writeSegment(ctx, half, s); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
