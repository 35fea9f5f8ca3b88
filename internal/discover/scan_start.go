package discover

import (
	"context"
	"errors"
	"log/slog"
	"math/big"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// maxResumeAge bounds how out of date the pages may be that a resumed scan leaves out.
const maxResumeAge = 24 * time.Hour

// dropStaleScans voids the mark and the resume point if they no longer hold. That must be stored before
// any write, since the definition may be changed back after a run that saw only part of the source.
func (d *discovery) dropStaleScans(ctx context.Context) error {
	basis := d.leader.Run.WithGeneration(d.m.ScanBasis.With(d.def.SourceDigest()).With(d.refs.basis()))
	arrivals := d.refs.arrivals()
	d.scan.progress.Scan.Basis, d.scan.arrivals = basis, arrivals
	var log item.Hash
	if d.opts.Follow != nil {
		log = d.opts.Follow.Log
	}
	changed := d.leader.Run.State.DropStaleScans(basis, arrivals, log)
	if !changed {
		return nil
	}
	return d.leader.ChangeState(ctx, func(s *kv.MigrationState) { s.DropStaleScans(basis, arrivals, log) })
}

// chooseStart decides where in the source the run starts: at its beginning, where an unfinished scan
// began or stopped, or below the mark of the last finished one.
func (d *discovery) chooseStart(ctx context.Context) error {
	s, run := &d.scan, d.leader.Run
	s.incremental, s.savesProgress = d.def.Incremental, d.opts.takesAll()
	s.progress.Update, s.progress.Force = d.opts.Update, d.opts.Force
	s.progress.Run, s.progress.Began = run.Number, run.Opened
	s.joined.Store(&item.Hash{})

	last, unfinished := run.State.Scan, run.State.Progress
	hasMark := last != nil && last.Mark != nil
	if hasMark {
		s.gaps = last.Gaps
	}
	switch {
	case d.opts.Full || len(d.opts.IDs) > 0 || d.opts.OnlyFailed:
	case unfinished != nil && (unfinished.Update || !d.opts.Update):
		d.continueFrom(&unfinished.Scan)
		s.since = decodeMark(unfinished.Since)
		sameOptions := unfinished.Update == d.opts.Update && unfinished.Force == d.opts.Force
		afresh := d.opts.Follow != nil && d.opts.Follow.Afresh
		if s.savesProgress && sameOptions && !afresh && unfinished.Resume != "" && time.Since(unfinished.Began) < maxResumeAge {
			s.progress, s.resumed, d.position = *unfinished, true, unfinished.Position
		}
	case !hasMark || d.opts.Update:
	case len(d.census.pending)+len(d.census.failedRows) > 0:
		slog.Info("reading from the start, since failed rows or pending items may lie below the mark", "migration", d.m.Name)
	default:
		d.continueFrom(last)
		return d.startBelowMark(ctx)
	}
	return nil
}

// continueFrom takes over what an earlier scan found in the part of the source that this one leaves out.
func (d *discovery) continueFrom(earlier *kv.Scan) {
	d.scan.high = decodeMark(earlier.Mark)
	d.scan.joined.Store(&earlier.Joined)
	d.refs.defaulted = earlier.Arrivals != item.Hash{}
}

// startBelowMark starts below the mark, every failed item and every watched gap, so that a fix at the source arrives.
func (d *discovery) startBelowMark(ctx context.Context) error {
	s := &d.scan
	lowest := s.high
	err := d.eachFailure(ctx, func(failure) bool { return true }, func(_ failure, row *connector.Row, _ int) error {
		if row == nil {
			// Its place in the source is not known.
			lowest = nil
		} else if m := s.markOf(row.Value); m != nil && lowest != nil && m.below(lowest) {
			lowest = m
		}
		return nil
	})
	if err != nil || lowest == nil {
		return err
	}
	s.since = lowest.back(s.incremental.Overlap)
	if s.gaps != nil {
		if gapless := lowest.like(big.NewInt(s.gaps.Whole)); gapless.below(s.since) {
			s.since = gapless
		}
	}
	if start := s.startMark(); s.since != nil && start != nil && s.since.below(start) {
		s.since = nil
	}
	return nil
}

var errJoinChanged = errors.New("a joined source has changed")

// checkJoined is given the digest of the joins that are read whole, on the source's goroutine and before
// any row. A change there leaves every item's `by` as it is, so only a scan from the start finds the items that it touches.
func (d *discovery) checkJoined(ctx context.Context, digest item.Hash) error {
	s := &d.scan
	earlier := s.joined.Swap(&digest)
	if (s.since != nil || s.resumed) && *earlier != digest {
		return errJoinChanged
	}
	if last := d.leader.Run.State.Scan; last == nil || last.Mark == nil || last.Joined == digest {
		return nil
	}
	// The join may be changed back after a run that wrote only some items.
	return d.leader.ChangeState(ctx, (*kv.MigrationState).DropJoinDigest)
}

// notLookedAt names the related sources in which an incremental scan sees only the rows of changed items.
func (d *discovery) notLookedAt() (names []string) {
	if d.scan.since == nil {
		return nil
	}
	if d.def.Children != nil && d.def.Source.Uses(connector.Since) {
		names = append(names, "children")
	}
	for _, join := range d.def.Join {
		if !join.ReadWhole() {
			names = append(names, "join "+join.Name)
		}
	}
	return names
}
