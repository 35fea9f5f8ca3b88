package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

const format1 format.Version = 1

// The keys of format 1. Each value is JSON, or a pointer to an object that is. History and the vault are the same in format 2.
const (
	runKey = "run.state"
	// Format 1 takes a claim, or stores tracking outside one, only if the fence has not moved since its run opened.
	fenceKey    = "run.fence"
	claimPrefix = "run.claim."
	// An intent has the number of its claim, and is compressed with S2.
	intentPrefix = "intent."
	itemPrefix   = "item."
	rowPrefix    = "row."
	confirmKey   = "confirm"
)

// obsolete matches the keys that format 2 does not have. The fence stays, since it may be the last message, which readers wait for.
var obsolete = []string{itemPrefix + ">", rowPrefix + "*", intentPrefix + "*", claimPrefix + "*"}

// A source is a bucket that may be of format 1.
type source struct {
	values broker.KeyValue
	large  *broker.Large
}

// A storedRun is the latest run with its message. Its V is 0 if there is none.
type storedRun struct {
	kv.Run
	message broker.Message
}

func (s source) run(ctx context.Context) (_ *storedRun, err error) {
	r := &storedRun{}
	r.message, err = s.values.Get(ctx, runKey, &r.Run)
	return r, err
}

// A storedClaim is a claim with its message. Later runs stored theirs under the same keys.
type storedClaim struct {
	V format.Version `json:"v"`
	kv.Claim
	// IntentSeq is where the intent of a held claim is. Format 1 does not store it, since there it is the next message.
	IntentSeq uint64 `json:"intent_seq"`
	message   *broker.Message
}

// claims lists the claims of all runs, oldest first, and at least as new as the run.
func (s source) claims(ctx context.Context, run *storedRun) ([]*storedClaim, error) {
	filter := s.values.Subject("run.>")
	last, err := s.values.Last(ctx, filter)
	if err != nil {
		return nil, err
	}
	byKey := map[string]*storedClaim{}
	_, err = s.values.Scan(ctx, filter, 0, max(last.Seq, run.message.Seq), func(m *broker.Message) error {
		key := s.values.Key(m)
		if !strings.HasPrefix(key, claimPrefix) {
			return nil
		}
		byKey[key] = &storedClaim{IntentSeq: m.Seq + 1, message: m}
		return m.Decode(byKey[key])
	})
	return slices.SortedFunc(maps.Values(byKey), func(a, b *storedClaim) int { return cmp.Compare(a.message.Seq, b.message.Seq) }), err
}

func (s source) intent(ctx context.Context, claim *storedClaim) ([]*tracking.Item, error) {
	m, err := s.values.At(ctx, claim.IntentSeq)
	if err != nil {
		return nil, err
	}
	data, err := s2.Decode(nil, m.Data)
	if err != nil || s.values.Key(&m) != intentPrefix+strconv.Itoa(claim.Batch) {
		return nil, damaged("the intent of batch %d is missing", claim.Batch)
	}
	var intent struct {
		Items []*tracking.Item `json:"items"`
	}
	err = s.unpack(ctx, m.Subject, data, &intent)
	return intent.Items, err
}

func (s source) unpack(ctx context.Context, subject string, data []byte, value any) error {
	err := s.large.Unpack(ctx, subject, data, value)
	if errors.Is(err, broker.ErrObjectLost) {
		return damaged("the object store lacks the value of %s", subject)
	}
	return err
}

func damaged(what string, args ...any) error {
	return fmt.Errorf("%w: %s. Restore all of a backup, or import an export with another --state or --namespace", kv.ErrDamaged, fmt.Sprintf(what, args...))
}

// contents reads the claims of a bucket with this run. Its Entries reads the tracking.
func (s source) contents(ctx context.Context, run *storedRun) (kv.Contents, error) {
	claims, err := s.claims(ctx, run)
	if err != nil {
		return kv.Contents{}, err
	}
	c := kv.Contents{Run: withClaims(run.Run, claims)}
	// Format 1 does not say what became of the scans of earlier runs.
	c.Run.State.ReadToEnd = c.Run.Phase == kv.Done && c.Run.Reached != nil
	for _, claim := range claims {
		if claim.Holder == nil {
			if claim.WriteTimeout() > c.Late.Left(claim.message.Time) {
				c.Late = kv.LateWrite{Stored: claim.message.Time, TimeoutMS: claim.WriteTimeoutMS}
			}
			continue
		}
		intent, err := s.intent(ctx, claim)
		if err != nil {
			return c, err
		}
		// Its counts are in the run.
		held := claim.Claim
		held.Counts = kv.Counts{}
		c.Held = append(c.Held, kv.HeldClaim{Claim: &held, Intent: intent})
	}
	c.Entries = func(add func(tracking.Entry) error) error { return s.entries(ctx, c, run.message.Seq, add) }
	return c, nil
}

// withClaims gives the run with the counts of its claims added, and as done if they are all complete.
func withClaims(run kv.Run, claims []*storedClaim) *kv.Run {
	if run.ClaimCounts != nil {
		run.Counts.Add(*run.ClaimCounts)
		run.ClaimCounts, claims = &kv.Counts{}, nil
	}
	complete, inDoubt := 0, 0
	for _, claim := range claims {
		if claim.Run != run.Number {
			continue
		}
		run.Counts.Add(claim.Counts)
		if claim.Complete {
			complete++
		} else if claim.Holder != nil {
			inDoubt += claim.Size - len(claim.Finished)
		}
	}
	// A run that died had not stored how many items it read. The next one must see that it may have written some.
	run.Counts.Read = max(run.Counts.Read, run.Counts.Processed()+inDoubt)
	if run.Phase == kv.Sealed && complete == run.Batches {
		run.Phase = kv.Done
	}
	return &run
}

// errLagged says that a scan met a key twice, as when a replica of the stream first showed a value that had been replaced.
var errLagged = errors.New("a NATS replica is behind")

// entries passes on all tracking, oldest first, and notes which items of the intents have some.
// At its end it compares their number with the run's tally.
func (s source) entries(ctx context.Context, c kv.Contents, atLeast uint64, add func(tracking.Entry) error) error {
	intended := map[string]*tracking.Item{}
	var found kv.Tally
	for _, held := range c.Held {
		for _, t := range held.Intent {
			intended[t.Token()] = t
			found.Add(t.State, 1)
		}
	}
	var entry []byte
	err := s.eachItem(ctx, atLeast, func(t *tracking.Item) (err error) {
		if later := intended[t.Token()]; later != nil {
			later.Stored = true
		} else {
			found.Add(t.State, 1)
		}
		entry, err = t.AppendEntry(entry[:0])
		if err != nil {
			return err
		}
		return add(entry)
	})
	if have, want := total(found), total(c.Run.Counts.States); err == nil && c.Run.Tallied && have < want {
		return damaged("run %d left %d items, and the bucket has %d", c.Run.Number, want, have)
	}
	return err
}

func total(t kv.Tally) int { return t.Migrated + t.Failed + t.Pending }

func (s source) eachItem(ctx context.Context, atLeast uint64, each func(*tracking.Item) error) error {
	last, err := s.values.Last(ctx, s.values.Subject(">"))
	if err != nil {
		return err
	}
	var seen compact.Table[bool]
	return s.scanAll(ctx, max(last.Seq, atLeast), func(m *broker.Message) error {
		if key := s.values.Key(m); !strings.HasPrefix(key, itemPrefix) && !strings.HasPrefix(key, rowPrefix) {
			return nil
		}
		// A stream with one copy never lags, which saves this memory.
		if s.values.Replicated() {
			again := seen.At(item.HashText(m.Subject))
			if *again {
				return errLagged
			}
			*again = true
		}
		if len(m.Data) == 0 {
			return nil
		}
		t := &tracking.Item{}
		if err := s.unpack(ctx, m.Subject, m.Data, t); err != nil {
			return err
		}
		return each(t)
	})
}

// checkUnused refuses a bucket that has lost its run.
func (s source) checkUnused(ctx context.Context) error {
	state, err := s.values.State(ctx)
	if err != nil || state.LastSeq == 0 {
		return err
	}
	// A processor writes this key as it drops a batch, even where no run has been.
	if last, err := s.values.At(ctx, state.LastSeq); err != nil || state.Msgs == 1 && s.values.Key(&last) == confirmKey {
		return err
	}
	// The first run may have opened meanwhile.
	if run, err := s.run(ctx); err != nil {
		return err
	} else if run.V != 0 {
		return kv.ErrConflict
	}
	return damaged("the migration has run here, and its bucket has no %s", runKey)
}

// stop ends a run that is live, since its queued batches are of format 1. The next run finds their items again.
func stop(run *kv.Run) {
	if run.Live() {
		run.Phase, run.Reason, run.Ended = kv.Stopped, "it had not finished when jetferry was upgraded", time.Now().UTC()
	}
}
