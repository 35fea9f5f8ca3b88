package follow

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

func newMember(name string) *member {
	return &member{Migration: &coord.Migration{Name: name, Def: &definition.Migration{Name: name}}}
}

func logged(name string) *member {
	m := newMember(name)
	m.log = item.HashText(name)
	return m
}

func (m *member) refer(to *member) {
	m.Def.Refs = map[string]definition.Ref{to.Name: {Migration: to.Def}}
}

func namesOf(runs []*plannedRun) (names []string) {
	for _, run := range runs {
		names = append(names, run.member.Name)
	}
	return names
}

func TestFailedItemsAreTriedTogetherAndAfterTheFirstWindows(t *testing.T) {
	due, later, whole := logged("due"), logged("later"), logged("whole")
	due.tally.Pending, later.tally.Failed, later.nextRetry = 1, 1, never
	f := &follower{members: []*member{due, later, whole}}
	assert.Empty(t, f.planRuns(whatIsDue, nil))

	f.hadWindows = true
	runs := f.planRuns(whatIsDue, nil)
	require.Equal(t, []string{"due", "later"}, namesOf(runs))
	assert.NotNil(t, runs[1].options.Follow.Changes.Reread)
}

func TestAnIncrementalSourceIsPrunedOnlyByAWholeScan(t *testing.T) {
	m := newMember("polled")
	m.Def.Incremental, m.nextWhole = &definition.Incremental{}, never
	f := &follower{members: []*member{m}, runOptions: discover.Options{Prune: true}}
	scans := func(s scope) [3]bool {
		o := f.planRuns(s, nil)[0].options
		return [3]bool{o.Prune, o.Full, o.Follow.Afresh}
	}
	assert.Equal(t, [3]bool{}, scans(whatIsDue))
	assert.Equal(t, [3]bool{true, true, true}, scans(everything))
	m.nextWhole = time.Time{}
	assert.Equal(t, [3]bool{true, true, false}, scans(whatIsDue))
}

func TestAMemberRunsAfterEachWriteToWhatItRefersTo(t *testing.T) {
	late, parent, child, stopped := logged("late"), logged("parent"), logged("child"), logged("stopped")
	f := &follower{members: []*member{late, parent, child, stopped}}
	for _, m := range f.members {
		m.refer(parent)
	}
	f.env.Lead = func(context.Context, []MigrationRun, bool) ([]coord.Report, error) {
		return []coord.Report{
			{Name: "parent", Phase: kv.Done, Counts: kv.Counts{Created: 1}}, {Name: "child", Phase: kv.Done}, {Name: "stopped", Phase: kv.Stopped},
		}, nil
	}
	runs := f.planRuns(whatIsDue, map[*member]*discover.Changes{parent: noChanges()})
	require.Equal(t, []string{"parent", "child", "stopped"}, namesOf(runs))
	require.NoError(t, f.lead(t.Context(), runs, false))
	for m, want := range map[*member]bool{late: true, parent: true, child: false, stopped: true} {
		assert.Equal(t, want, m.refsInDoubt, m.Name)
	}
}
