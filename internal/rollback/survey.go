package rollback

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// surveyChunk is how many records a survey reads at once.
const surveyChunk = 4000

// A survey reads what a command is about to undo in some tables, and what refers to that. It changes nothing.
type survey struct {
	*planner
	tables []surveyedTable
	// keyFields has the key of each of them.
	keyFields map[string][]string
	// blocked has the migration's own items that are tried again, and those that wait for them.
	blocked map[item.Identity]bool
	rows    undoneRows
}

type surveyedTable struct {
	id        string
	migration *coord.Migration
	target    *coord.Target
}

// findLeaving gives the Refs with which to retry blocked items. See leaving.go.
func (p *planner) findLeaving(ctx context.Context, blocked []*tracking.Item, postponed []item.Identity) (map[item.Identity]map[string]jsontext.Value, error) {
	if !p.m.Def.ChecksAfter() {
		return nil, nil
	}
	s := &survey{planner: p, keyFields: map[string][]string{}, blocked: map[item.Identity]bool{}, rows: undoneRows{}}
	for _, t := range blocked {
		s.blocked[t.Identity] = true
	}
	for _, id := range postponed {
		s.blocked[id] = true
	}
	for _, m := range slices.Concat([]*coord.Migration{p.m}, p.together) {
		for _, t := range m.Targets {
			if err := s.addTable(ctx, m, t); err != nil {
				return nil, err
			}
		}
	}
	for _, table := range s.tables {
		if err := s.readTable(ctx, table); err != nil {
			return nil, err
		}
	}
	s.rows.markStaying()
	return s.rows.entryRefs()
}

func (s *survey) addTable(ctx context.Context, m *coord.Migration, t *coord.Target) error {
	constrained, ok := t.Connector.(connector.Constrained)
	// An undo of some items may hand a shared record over, in place of deleting it.
	mayHandOver := m != s.m && !s.command.All && t.Def.Existing == definition.Keep
	if !ok || mayHandOver || m == s.m && !t.Def.ChecksAfter() {
		return nil
	}
	var found connector.Constraints
	err := t.Attempt(ctx, func() (err error) {
		found, err = constrained.Constraints(ctx)
		return err
	})
	// A second migration of the same table counts only if it has the same key, so that a row has one rowID.
	if key, known := s.keyFields[found.Table]; len(found.Key) > 0 && (!known || slices.Equal(key, found.Key)) {
		s.keyFields[found.Table] = found.Key
		s.tables = append(s.tables, surveyedTable{found.Table, m, t})
	}
	return t.WrapError(err)
}

// An itemStep is a step of an item's undo.
type itemStep struct {
	batch.Step
	owner item.Identity
}

func (s *survey) readTable(ctx context.Context, table surveyedTable) error {
	wanted := func(t *tracking.Item) bool {
		if table.migration == s.m {
			return s.blocked[t.Identity]
		}
		return s.isAbout(t.Identity)
	}
	var chunk []itemStep
	err := table.migration.Each(ctx, wanted, func(t *tracking.Item) error {
		steps, _ := stepsFor(table.migration, t, s.command.Run)
		for _, step := range steps {
			if r := step.Prior; r.Destination == table.target.Name && step.Action == batch.Undo && r.State.Held() && !r.Linked && r.Key != nil {
				chunk = append(chunk, itemStep{step, t.Identity})
			}
		}
		if len(chunk) < surveyChunk {
			return nil
		}
		full := chunk
		chunk = nil
		return s.readChunk(ctx, table, full)
	})
	if err != nil || len(chunk) == 0 {
		return err
	}
	return s.readChunk(ctx, table, chunk)
}

func (s *survey) readChunk(ctx context.Context, table surveyedTable, steps []itemStep) (err error) {
	t, own := table.target, table.migration == s.m
	records, keys := make([]*tracking.Record, len(steps)), make([]item.Object, len(steps))
	for i, step := range steps {
		records[i] = step.Prior
		keys[i], err = t.KeyOf(step.Prior)
		if err != nil {
			return err
		}
	}
	reads, err := t.ReadTracked(ctx, records)
	if err != nil {
		return err
	}
	var referred []connector.Referred
	err = t.Attempt(ctx, func() (err error) {
		referred, err = t.Connector.(connector.Constrained).Referrers(ctx, keys, s.keyFields)
		return err
	})
	if err != nil {
		return t.WrapError(err)
	}
	for i, step := range steps {
		id, before := rowID{table.id, referred[i].Name}, step.Prior.Before
		if id.name == "" || reads[i].Record == nil || !s.command.Force && isConflict(t, step.Prior, reads[i]) {
			continue
		}
		switch {
		case before == nil:
			s.rows[id] = &undoneRow{owner: step.owner, destination: t.Name, retried: own, deleted: true, referrers: referred[i].By}
		case !own && s.rows[id] == nil:
			s.rows[id] = &undoneRow{restored: differingFields(before, reads[i].Record)}
		}
	}
	return nil
}

// isConflict reports whether an undo that is not forced would leave a record for what someone else has done to it.
func isConflict(t *coord.Target, r *tracking.Record, read connector.Result) bool {
	made := r.Before == nil
	if made && t.Def.Owned {
		return false
	}
	return len(t.Edited(r, read)) > 0 || made && len(t.FilledIn(r, read.Record)) > 0
}

// differingFields lists the fields that have another value in an image than in a record.
func differingFields(image *tracking.Image, record item.Object) (names []string) {
	for name, stored := range image.Values {
		if value, err := item.Decode(stored); err == nil && !item.Equal(value, record[name]) {
			names = append(names, name)
		}
	}
	return names
}
