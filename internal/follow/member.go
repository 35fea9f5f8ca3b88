package follow

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources/sqlsource"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

const (
	// maxRetryWait bounds the wait before failed items are tried again, unless a try is slow.
	maxRetryWait = time.Minute
	// restFactor keeps retries, and the whole scans of an incremental source, to a tenth of the time.
	restFactor = 9
	// wholeEvery is the least time between those scans, which alone find its deletes.
	wholeEvery = 10 * time.Minute
)

// A member is one migration of a follower.
type member struct {
	*coord.Migration
	stored kv.Member
	// isNew says that no follower had it before this process.
	isNew bool
	// keyed is nil unless a database's log is asked for its table.
	keyed *sqlsource.Keyed
	// log stands for that log, and is zero unless it names the table's changed rows.
	log item.Hash
	// needsScan says that the log may lack some change since the last scan.
	needsScan bool
	// refsInDoubt says that keys which its unchanged rows refer to may have changed or arrived. A run finds out, and then scans.
	refsInDoubt bool

	// tally is as its latest run left tracking, which ended at ran.
	tally kv.Tally
	ran   time.Time
	// The rest of the times say when each thing is next due. vainRetries counts those in a row that finished no item.
	nextPoll, nextWhole, nextRetry time.Time
	vainRetries                    int

	// total sums all its runs, and recent those that Env.Applied has not heard of. toldFailed is what it last heard.
	total      coord.Report
	recent     kv.Counts
	toldFailed int
}

func (f *follower) addMembers() error {
	for _, migration := range f.env.Migrations {
		m := &member{Migration: migration}
		f.members = append(f.members, m)
		if IsExclusive(m.Def) {
			f.recorded = append(f.recorded, m)
		}
		if f.Poll {
			continue
		}
		keyed, why, err := loggable(m.Def)
		if err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
		if why != "" {
			slog.Info("polling the source, since "+why, "migration", m.Name)
		}
		if keyed != nil {
			m.keyed = keyed
			f.databases = addToDatabase(f.databases, m)
		}
	}
	if f.recorded == nil {
		return coord.Refuse("there is nothing to follow, since %s only creates tables", f.members[0].Name)
	}
	return nil
}

// IsExclusive reports whether a migration has one follower. One that only creates tables comes before the rows of any.
func IsExclusive(def *definition.Migration) bool { return !def.IsSchema() || def.FollowsRows() }

func (f *follower) hasRefsInDoubt() bool {
	return slices.ContainsFunc(f.members, func(m *member) bool { return m.refsInDoubt })
}

func (m *member) isLogged() bool { return m.log != item.Hash{} }

// isPolled is false for a schema, whose files are read only at the start.
func (m *member) isPolled() bool { return !m.isLogged() && !m.Def.IsSchema() }

func (m *member) pollDue() time.Time {
	if !m.isPolled() {
		return never
	}
	return m.nextPoll
}

// retryDue leaves a polled source to its next poll.
func (m *member) retryDue() time.Time {
	if m.tally.Unfinished() == 0 || m.isPolled() {
		return never
	}
	return m.nextRetry
}

// cover takes in how a log that was just opened covers the table. Unless resumed, it has missed some changes.
func (m *member) cover(ctx context.Context, coverage changelog.Coverage, resumed, prunes bool) error {
	if coverage.Unlogged != "" {
		slog.Warn("polling the table", "migration", m.Name, "reason", coverage.Unlogged)
		m.stored.Token, m.log = "", item.Hash{}
		return nil
	}
	run, err := m.Store.Run(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	if !resumed || m.stored.Token == "" || run.Number < m.stored.Run {
		m.stored.Token = rand.Text()
	}
	// The deletes that a follower has passed without --prune are only found by a scan.
	m.log = item.HashText(fmt.Sprint(m.stored.Token, " ", prunes, " ", coverage.Shape))
	m.needsScan = !run.State.IsFollowedBy(m.log)
	return nil
}

// checkScan notices that another process has run the migration, or may have run one that it refers to.
func (m *member) checkScan(ctx context.Context) error {
	run, err := m.Store.Run(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	m.needsScan = m.isLogged() && !run.State.IsFollowedBy(m.log)
	m.refsInDoubt = m.isLogged() && len(m.Def.Refs) > 0
	return nil
}

// refersTo reports whether the member's records take keys from those of a run's migration. It leaves a polled source to its next poll.
func (m *member) refersTo(run *plannedRun) bool {
	for _, ref := range m.Def.Refs {
		if ref.Migration == run.member.Def && m.isLogged() {
			return true
		}
	}
	return false
}

// finish takes in a run that is done, in a round that began at some time.
func (m *member) finish(run *plannedRun, report coord.Report, began time.Time, every time.Duration) {
	now := time.Now()
	took := now.Sub(began)
	before := m.tally.Unfinished()
	m.tally, m.ran, m.stored.Run = report.States, now, report.Run
	m.needsScan, m.refsInDoubt = false, false
	switch after := m.tally.Unfinished(); {
	case run.retries:
		m.vainRetries++
		if after != before {
			m.vainRetries = 0
		}
		m.nextRetry = now.Add(retry.Backoff(m.vainRetries+1, roundEvery, maxRetryWait))
		if m.vainRetries > 0 {
			m.nextRetry = m.nextRetry.Add(restFactor * took)
		}
	case after > before && m.vainRetries > 0:
		m.nextRetry = earlier(m.nextRetry, now.Add(restFactor*took))
	case after > before:
		// Most failures of a window are of its order, such as a row whose parent had to wait for a unique value.
		m.nextRetry = now
	}
	if m.isPolled() {
		m.nextPoll, m.stored.Polled = now.Add(max(every-took, took)), m.Heartbeat.Now().Add(-took).UTC()
	}
	if run.options.Full {
		m.nextWhole = now.Add(max(wholeEvery, restFactor*took))
	}
}

// count adds a run to the sums. Failures are not summed, since most are tried again.
func (m *member) count(report coord.Report, sawAllFailures bool) {
	m.recent.Add(report.Finished())
	m.total.Add(report.Finished())
	m.total.Name, m.total.Run, m.total.Kind, m.total.Phase = report.Name, cmp.Or(report.Run, m.total.Run), report.Kind, report.Phase
	if sawAllFailures {
		m.total.Causes = slices.Clone(report.Causes)
	}
}

// withFailures gives a report of some counts, and of the items that are failed now.
func (m *member) withFailures(counts kv.Counts) coord.Report {
	report := m.total
	report.Counts = counts
	report.Read, report.Failed, report.Causes = counts.Read+m.tally.Unfinished(), m.tally.Failed, nil
	if report.Failed > 0 {
		report.Causes = m.total.Causes
	}
	return report
}

func (f *follower) totals() (reports []coord.Report) {
	for _, m := range f.members {
		if m.total.Run > 0 {
			reports = append(reports, m.withFailures(m.total.Counts))
		}
	}
	return reports
}

const (
	reportEvery = 10 * time.Second
	// idleIndex is how long an index stays open after a run, with the memory that it takes.
	idleIndex = 30 * time.Second
)

// tidy reports what was applied, and closes the indexes that are not in use.
func (f *follower) tidy() {
	if time.Since(f.reported) < reportEvery {
		return
	}
	f.reported = time.Now()
	for _, m := range f.members {
		n := m.recent
		if n.Created+n.Updated+n.Orphaned > 0 && !m.isPolled() || n.Created+n.Updated+n.Pruned > 0 || m.tally.Failed != m.toldFailed {
			f.env.Applied(m.withFailures(n))
		}
		m.recent, m.toldFailed = kv.Counts{}, m.tally.Failed
		if time.Since(m.ran) > idleIndex {
			m.CloseIndex()
		}
	}
}
