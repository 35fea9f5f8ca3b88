package discover

import (
	"context"
	"errors"
	"log/slog"
	"math/big"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
)

// maxResumeAge bounds how out of date the pages may be that a resumed scan leaves out.
const maxResumeAge = 24 * time.Hour

// A scan is one reading of the source, which several runs may take to finish.
type scan struct {
	progress    kv.Progress
	incremental *definition.Incremental
	refs        *references
	arrivals    item.Hash
	// since is nil for a scan from the start, and high is the highest mark so far.
	since, high *mark
	// kept says that the run stores its progress, and resumed that it began after the first page.
	kept, resumed bool
	// narrowed says that the source may give only the items that were asked for.
	narrowed        bool
	unmarked, pages int
	serials         serials
	gaps            *kv.Gaps
	// joined is the digest of the joins that are read whole: that of the last scan, until the source has loaded them.
	joined atomic.Pointer[item.Hash]
}

// whole reports whether the run sees all that the source has.
func (s *scan) whole() bool { return s.since == nil && !s.resumed && !s.narrowed }

func (s *scan) markOf(value any) *mark {
	by, _ := s.incremental.By.One(value)
	return markOf(by)
}

func (s *scan) see(value any) {
	if s.incremental == nil {
		return
	}
	m := s.markOf(value)
	if m == nil {
		s.unmarked++
	} else if s.high == nil || s.high.below(m) {
		s.high = m
	}
	if n, counts := m.serial(s.progress.Began); counts {
		s.serials.add(n)
	}
}

func (s *scan) reached() *kv.Scan {
	reached := &kv.Scan{Basis: s.progress.Scan.Basis, Gaps: s.gaps, Joined: *s.joined.Load()}
	if s.refs.defaulted {
		reached.Arrivals = s.arrivals
	}
	if s.high != nil {
		reached.Mark = stored(s.high.notAfter(s.progress.Began))
	}
	return reached
}

func stored(m *mark) jsontext.Value {
	if m == nil {
		return nil
	}
	data, _ := item.Encode(m.value) // A mark is a number or ASCII.
	return data
}

func storedMark(data jsontext.Value) *mark {
	v, _ := item.Decode(data)
	return markOf(v)
}

// checkpoint notes that the source can go on from a token once all that was read is settled.
func (d *discovery) checkpoint(ctx context.Context, token string) error {
	if !d.scan.kept || token == "" || len(d.waiters.all) > 0 {
		return nil
	}
	// Entries are counted in the order in which they are queued, so none may be held back.
	err := d.sifter.flush(ctx)
	if err == nil && len(d.sifter.strays.held)+len(d.sifter.contest.all) == 0 {
		progress := d.scan.progress
		progress.Scan, progress.Resume, progress.Position = *d.scan.reached(), token, d.position
		d.leader.Checkpoint(d.sifter.added, progress)
	}
	return err
}

// setBasis voids the mark and the resume point if they no longer hold. That must be stored before
// any write, since the definition may be changed back after a run that saw only part of the source.
func (d *discovery) setBasis(ctx context.Context) error {
	s := &d.scan
	s.progress.Scan.Basis, s.refs, s.arrivals = d.leader.Run.Stamp(d.m.ScanBasis.With(d.def.SourceDigest()).With(d.refs.basis())), d.refs, d.refs.arrivals()
	if !d.leader.Run.State.DropStaleScans(s.progress.Scan.Basis, s.arrivals) {
		return nil
	}
	_, err := d.m.Store.Update(ctx, d.leader.Run.ID, func(run *kv.Run) { run.State.DropStaleScans(s.progress.Scan.Basis, s.arrivals) })
	return err
}

// planScan decides where in the source the run starts.
func (d *discovery) planScan(ctx context.Context) error {
	s, state := &d.scan, d.leader.Run.State
	s.incremental, s.kept = d.def.Incremental, len(d.opts.IDs) == 0 && !d.opts.OnlyFailed && d.opts.Limit == 0
	s.progress.Run, s.progress.Began, s.progress.Update, s.progress.Force = d.leader.Run.Number, d.leader.Run.Opened, d.opts.Update, d.opts.Force
	s.joined.Store(&item.Hash{})
	if last := state.Scan; last != nil && last.Mark != nil {
		s.gaps = last.Gaps
	}
	if d.opts.Full || len(d.opts.IDs) > 0 || d.opts.OnlyFailed {
		return nil
	}
	switch last, open := state.Scan, state.Progress; {
	case open != nil && (open.Update || !d.opts.Update):
		d.refs.defaulted = open.Scan.Arrivals != item.Hash{}
		s.since, s.high = storedMark(open.Since), storedMark(open.Scan.Mark)
		s.joined.Store(&open.Scan.Joined)
		if s.kept && open.Resume != "" && open.Update == d.opts.Update && open.Force == d.opts.Force && time.Since(open.Began) < maxResumeAge {
			s.progress, s.resumed, d.position = *open, true, open.Position
		}
	case last == nil || last.Mark == nil || d.opts.Update:
	case d.index.pending+len(d.index.rows) > 0:
		slog.Info("reading from the start, since failed rows or pending items may lie below the mark", "migration", d.m.Name)
	default:
		s.high, d.refs.defaulted = storedMark(last.Mark), last.Arrivals != item.Hash{}
		s.joined.Store(&last.Joined)
		return d.lowerSince(ctx)
	}
	return nil
}

// lowerSince starts below the mark and below every failed item, so that a fix at the source arrives.
func (d *discovery) lowerSince(ctx context.Context) error {
	s := &d.scan
	low := s.high
	err := d.eachFailure(ctx, func(failure) bool { return true }, func(_ failure, row *connector.Row, _ int) error {
		if row == nil {
			low = nil
		} else if m := s.markOf(row.Value); m != nil && low != nil && m.below(low) {
			low = m
		}
		return nil
	})
	if low != nil {
		s.since = low.back(d.def.Incremental.Overlap)
		if s.gaps != nil {
			if whole := low.like(big.NewInt(s.gaps.Whole)); whole.below(s.since) {
				s.since = whole
			}
		}
		if start := markOf(d.def.Incremental.Start.Value()); s.since != nil && start != nil && s.since.below(start) {
			s.since = nil
		}
	}
	return err
}

// readSource reads as much of the source as the run needs.
func (d *discovery) readSource(ctx context.Context, build Builder) error {
	if err := d.planScan(ctx); err != nil {
		return err
	}
	s := &d.scan
	err := d.readFrom(ctx, build)
	// Each cause comes before any row, and at most once.
	for errors.Is(err, connector.ErrCannotResume) || errors.Is(err, errJoinChanged) {
		if errors.Is(err, errJoinChanged) {
			slog.Info("reading from the start, since a joined source has changed", "migration", d.m.Name)
			s.since = nil
		} else {
			slog.Info("starting from the first page", "migration", d.m.Name, "reason", err)
		}
		s.progress.Run, s.progress.Began, s.progress.Resume, s.progress.Position, s.resumed, d.position = d.leader.Run.Number, d.leader.Run.Opened, "", 0, false, 0
		err = d.readFrom(ctx, build)
	}
	if err != nil {
		return err
	}
	if s.incremental != nil {
		s.closeGaps()
	}
	if s.unmarked > 0 {
		slog.Warn("`by` gives some items no ISO time or number; later runs see their changes only if the source returns them whatever {since} is",
			"migration", d.m.Name, "items", s.unmarked)
	}
	if s.whole() || s.narrowed {
		return nil
	}
	// A failed item is tried again even where this run did not come by it.
	return d.eachFailure(ctx, func(f failure) bool { return !f.partial && !d.index.met(f.identity) }, func(_ failure, row *connector.Row, run int) error {
		if row == nil || (!s.resumed || run < s.progress.Run) && (s.incremental == nil || s.markOf(row.Value) != nil) {
			return nil
		}
		return d.consider(ctx, d.judge.judge(*row))
	})
}

func (d *discovery) readFrom(ctx context.Context, build Builder) error {
	s := &d.scan
	scope := sources.Scope{Resume: s.progress.Resume, IDs: d.opts.IDs}
	if d.opts.OnlyFailed && len(d.opts.IDs) == 0 && len(d.index.rows) == 0 && d.index.pending == 0 {
		scope.IDs = []item.Identity{}
		for _, f := range d.index.failures {
			scope.IDs = append(scope.IDs, f.identity)
		}
	}
	s.narrowed = scope.IDs != nil && d.def.Source.Info.Finds
	s.progress.Since = stored(s.since)
	if d.def.Incremental != nil {
		scope.Joined = func(digest item.Hash) error { return d.checkJoined(ctx, digest) }
	}
	if s.since != nil {
		scope.Since = s.since.value
		// A database reads a time in any form.
		if !d.def.SinceIsBound() {
			scope.Since = s.since.inFormOf(markOf(d.def.Incremental.Start.Value()))
		}
		slog.Info("reading what has changed; --full reads all", "migration", d.m.Name, "since", scope.Since)
	}
	if s.resumed {
		slog.Info("resuming the scan; --full starts it again", "migration", d.m.Name, "of_run", s.progress.Run, "after_items", s.progress.Position)
	} else if s.progress.Scan = *s.reached(); s.kept && (d.def.Incremental != nil || d.leader.Run.State.Progress != nil) {
		// If this run dies, the next must start no later than it did.
		if _, err := d.m.Store.Update(ctx, d.leader.Run.ID, func(run *kv.Run) { run.State.SaveProgress(&s.progress) }); err != nil {
			return err
		}
	}
	source, err := build(scope)
	if err != nil {
		return err
	}
	if d.def.CanReadTwice() {
		d.sifter.again = func() (sources.Reader, error) { return build(sources.Scope{Since: scope.Since}) }
	}
	d.watch = d.watchFields(s.countPages(source))
	source = d.watch
	if d.def.Duplicates == definition.FailSource {
		source = withoutDuplicates{source, d.judge}
	}
	return d.read(ctx, source, func(row connector.Row) error { return d.considerRow(ctx, row) })
}
