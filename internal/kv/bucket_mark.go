package kv

import (
	"context"

	"github.com/jetferry/jetferry/internal/broker"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/format"
)

// A mark shows from outside the bucket how far the bucket had come. When a file of the bucket is cut off,
// NATS brings back an earlier run.state, which looks like that of a run that was killed.
type mark struct {
	V format.Version `json:"v"`
	// Revision is one at which run.state was stored. A mark that lags does no harm.
	Revision Revision `json:"revision"`
}

// mark follows each write of a run that changes which segments there are. It never lowers the mark, since this process may have stood still.
func (b *bucket) mark(ctx context.Context, run *Run) error {
	return b.replaceMark(ctx, run, func(note broker.Message) bool {
		var old mark
		return note.Decode(&old) != nil || old.Revision.seq < run.revision.seq
	})
}

// resetMark is mark for a bucket whose revisions may have gone back.
func (b *bucket) resetMark(ctx context.Context, run *Run) error {
	return b.replaceMark(ctx, run, func(broker.Message) bool { return true })
}

func (b *bucket) replaceMark(ctx context.Context, run *Run, outdated func(broker.Message) bool) error {
	return b.large.UpdateNote(ctx, func(note broker.Message) ([]byte, error) {
		if !outdated(note) {
			return nil, nil
		}
		return json.Marshal(mark{Revision: run.revision})
	})
}

func (b *bucket) Run(ctx context.Context) (*Run, error) {
	run, err := b.readRun(ctx)
	if err != nil || run.Number > 0 && run.revision.seq == b.checked.Load() {
		return run, err
	}
	for tries := 0; ; tries++ {
		lack, err := b.findLack(ctx, run)
		if err != nil || lack == "" {
			if err == nil {
				b.checked.Store(run.revision.seq)
			}
			return run, err
		}
		// It is no lack if the run has changed meanwhile.
		latest, err := b.readRun(ctx)
		switch {
		case err != nil:
			return latest, err
		case latest.revision != run.revision:
			run, tries = latest, 0
		default:
			again, err := b.waitToReread(ctx, tries)
			if err != nil {
				return run, err
			}
			if !again {
				run.damaged = true
				return run, b.damaged(lack)
			}
		}
	}
}

// findLack says what shows that a run is not the latest that was stored, or gives "".
func (b *bucket) findLack(ctx context.Context, run *Run) (string, error) {
	note, err := b.large.Note(ctx)
	if err != nil {
		return "", err
	}
	var marked mark
	if err := note.Decode(&marked); err != nil {
		return "", err
	}
	switch {
	case run.revision.seq >= marked.Revision.seq:
	case run.Number == 0:
		return "the migration has run here, and its bucket has no " + runKey, nil
	default:
		return "its bucket has lost what was stored last", nil
	}
	// A run that replaces damaged tracking finds whatever is left of it.
	if run.State.Importing {
		return "", nil
	}
	key := segmentKey(run.Ledger.Half, run.Ledger.Reserved+1)
	if run.Number == 0 {
		key = segmentPrefix + ">"
	}
	m, err := b.nats.Last(ctx, b.nats.Subject(key))
	if next, _ := parseSegment(&m); err == nil && (next.of(&run.Ledger) || run.Number == 0 && m.Seq > 0) {
		return "its bucket has segments that " + runKey + " does not know", nil
	}
	return "", err
}
