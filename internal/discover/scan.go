package discover

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
)

// A scan is one reading of the source, which several runs may take to finish.
type scan struct {
	// progress is what is stored while the scan is unfinished.
	progress kv.Progress
	// savesProgress says that the run stores that, and resumed that it began after the first page.
	savesProgress, resumed bool
	// narrowed says that the source may give only the items that were asked for.
	narrowed bool
	// pages is counted on the source's goroutine, so read it only once the source has ended.
	pages int
	// arrivals is references.arrivals as the run began.
	arrivals item.Hash

	// incremental is nil unless the migration is, and the rest is then unused.
	incremental *definition.Incremental
	// since is nil for a scan from the start, and high is the highest mark so far.
	since, high *mark
	// unmarked counts the items that have no mark.
	unmarked int
	serials  serials
	gaps     *kv.Gaps
	// joined is the digest of the joins that are read whole: that of the last scan, until the source has loaded them.
	joined atomic.Pointer[item.Hash]
}

// whole reports whether the run sees all that the source has.
func (s *scan) whole() bool { return s.since == nil && !s.resumed && !s.narrowed }

func (s *scan) startMark() *mark { return markOf(s.incremental.Start.Value()) }

func (s *scan) markOf(value any) *mark {
	by, _ := s.incremental.By.One(value) // An item on which `by` fails has no mark.
	return markOf(by)
}

func (s *scan) noteMark(value any) {
	if s.incremental == nil {
		return
	}
	m := s.markOf(value)
	if m == nil {
		s.unmarked++
	} else if s.high == nil || s.high.below(m) {
		s.high = m
	}
	if n, isSerial := m.serial(s.progress.Began); isSerial {
		s.serials.add(n)
	}
}

// scanSoFar gives what a later run needs to know of the items that have been read.
func (d *discovery) scanSoFar() *kv.Scan {
	s := &d.scan
	result := &kv.Scan{Basis: s.progress.Scan.Basis, Gaps: s.gaps, Joined: *s.joined.Load()}
	if last := d.leader.Run.State.Scan; last != nil {
		// The log still has every change.
		result.Followed = last.Followed
	}
	if d.refs.defaulted {
		result.Arrivals = s.arrivals
	}
	if s.high != nil {
		result.Mark = encodeMark(s.high.notAfter(s.progress.Began))
	}
	return result
}

// scanSource considers as much of the source as the run needs, and notes how much that was.
func (d *discovery) scanSource(ctx context.Context) error {
	err := runSteps(ctx, d.chooseStart, d.readSource, d.considerUnreadFailures, d.confirmOrphans)
	if errors.Is(err, errLimitReached) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, id := range d.opts.IDs {
		if !d.seenIDs[id] && d.opts.Limit == 0 {
			d.unmatched = append(d.unmatched, id.String())
		}
	}
	if len(d.opts.IDs) > 0 {
		return nil
	}
	d.complete = d.scan.whole()
	if !d.opts.OnlyFailed {
		d.leader.FinishedScan = d.scanSoFar()
		if d.complete {
			d.leader.Skipped = &d.skipped
		}
	}
	return nil
}

// saveScan brings a finished scan up to date, since waiters may have taken defaults, and stores the fields that it saw.
func (d *discovery) saveScan(ctx context.Context) error {
	if d.leader.FinishedScan == nil {
		return nil
	}
	d.leader.FinishedScan = d.scanSoFar()
	earlier := d.leader.Run.State.Fields
	// An incremental migration may never scan everything again, so with nothing stored a part counts as the whole.
	shares := d.fields.shares(earlier, d.scan.whole() || len(earlier) == 0)
	if maps.Equal(shares, earlier) {
		return nil
	}
	return d.leader.ChangeState(ctx, func(s *kv.MigrationState) { s.SetFields(shares) })
}

// readSource reads from the chosen start, or from further back if the source finds that it must.
func (d *discovery) readSource(ctx context.Context) error {
	s := &d.scan
	err := d.readOnce(ctx)
	// Each cause comes before any row, and at most once.
	for errors.Is(err, connector.ErrCannotResume) || errors.Is(err, errJoinChanged) {
		if errors.Is(err, errJoinChanged) {
			slog.Info("reading from the start, since a joined source has changed", "migration", d.m.Name)
			s.since = nil
		} else {
			slog.Info("starting from the first page", "migration", d.m.Name, "reason", err)
		}
		s.progress.Run, s.progress.Began = d.leader.Run.Number, d.leader.Run.Opened
		s.progress.Resume, s.progress.Position = "", 0
		s.resumed, d.position = false, 0
		err = d.readOnce(ctx)
	}
	if err != nil {
		return err
	}
	if s.incremental != nil {
		s.updateGaps()
	}
	if s.unmarked > 0 {
		slog.Warn("`by` gives some items no ISO time or number; later runs see their changes only if the source returns them whatever {since} is",
			"migration", d.m.Name, "items", s.unmarked)
	}
	return nil
}

func (d *discovery) readOnce(ctx context.Context) error {
	s := &d.scan
	scope := sources.Scope{Resume: s.progress.Resume, IDs: d.onlyIDs()}
	s.narrowed = scope.IDs != nil && d.def.Source.Info.Finds
	if s.whole() {
		if err := d.census.addAll(ctx, d.m.Store); err != nil {
			return err
		}
		if err := d.refs.expectAll(ctx); err != nil {
			return err
		}
	}
	if s.incremental != nil {
		scope.Joined = func(digest item.Hash) error { return d.checkJoined(ctx, digest) }
	}
	if s.since != nil {
		scope.Since = s.since.value
		// A database reads a time in any form.
		if !d.def.SinceIsBound() {
			scope.Since = s.since.inFormOf(s.startMark())
		}
		slog.Info("reading what has changed; --full reads all", "migration", d.m.Name, "since", scope.Since)
	}
	if err := d.saveStart(ctx); err != nil {
		return err
	}
	source, err := d.build(scope)
	if err != nil {
		return err
	}
	if d.def.CanReadTwice() {
		d.checker.rebuildSource = func() (sources.Reader, error) { return d.build(sources.Scope{Since: scope.Since}) }
	}
	d.fields = d.newFieldWatch()
	return d.readRows(ctx, d.guard(source), d.considerRow)
}

// onlyIDs gives the identities to which the source may keep, or nil if it must give everything.
func (d *discovery) onlyIDs() []item.Identity {
	if d.def.Ordered != nil {
		// The items before them must be seen.
		return nil
	}
	// A failed row has no identity.
	allNamed := len(d.census.failedRows) == 0
	if !d.opts.OnlyFailed || len(d.opts.IDs) > 0 || !allNamed {
		return d.opts.IDs
	}
	ids := slices.AppendSeq([]item.Identity{}, maps.Values(d.census.pending))
	for _, f := range d.census.failures {
		ids = append(ids, f.identity)
	}
	return ids
}

// saveStart stores where a new scan begins. If this run dies, the next must start no later.
func (d *discovery) saveStart(ctx context.Context) error {
	s := &d.scan
	s.progress.Since = encodeMark(s.since)
	if s.resumed {
		slog.Info("resuming the scan; --full starts it again", "migration", d.m.Name, "of_run", s.progress.Run, "after_items", s.progress.Position)
		return nil
	}
	s.progress.Scan = *d.scanSoFar()
	nextMayStartLater := s.incremental != nil || d.leader.Run.State.Progress != nil
	if !s.savesProgress || !nextMayStartLater {
		return nil
	}
	return d.leader.ChangeState(ctx, func(state *kv.MigrationState) { state.SaveProgress(&s.progress) })
}

// checkpoint notes that the source can go on from a token once all that was read is settled.
func (d *discovery) checkpoint(ctx context.Context, token string) error {
	if !d.scan.savesProgress || token == "" || len(d.waiters.all) > 0 || d.def.Ordered != nil {
		return nil
	}
	if err := d.checker.flush(ctx); err != nil {
		return err
	}
	// The leader counts entries in the order in which they are queued, so none may be held back or added.
	if len(d.contenders.left)+len(d.sharers.waiting) == 0 && !d.sharers.served {
		progress := d.scan.progress
		progress.Scan, progress.Resume, progress.Position = *d.scanSoFar(), token, d.position
		d.leader.Checkpoint(d.checker.added, progress)
	}
	return nil
}

// considerUnreadFailures tries, from their stored payloads, the failed items that a partial scan could not come by.
func (d *discovery) considerUnreadFailures(ctx context.Context) error {
	s := &d.scan
	if s.whole() || s.narrowed {
		return nil
	}
	unread := func(f failure) bool {
		k := d.census.known.Get(idOf(f.identity))
		return !f.partial && !k.is(present) && !k.is(skipped)
	}
	return d.eachFailure(ctx, unread, func(_ failure, row *connector.Row, failedInRun int) error {
		if row == nil {
			return nil
		}
		onEarlierPage := s.resumed && failedInRun >= s.progress.Run
		unmarked := s.incremental != nil && s.markOf(row.Value) == nil
		if !onEarlierPage && !unmarked {
			// The scan would have met it, so the source no longer has it.
			return nil
		}
		return d.considerRow(ctx, *row)
	})
}
