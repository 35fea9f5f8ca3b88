package discover

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources/sqlsource"
)

const (
	// maxProbes is how many of the first records are looked for at a destination where a run could double them.
	maxProbes = 5
	// minInexactProbes is how many must be found if they agree in all fields but one.
	minInexactProbes = 3
)

// checkFirstRecords lets the destinations look at the first chunk that has any records, before one is written.
func (k *keyChecker) checkFirstRecords(ctx context.Context) error {
	if k.firstChecked || !slices.ContainsFunc(k.chunk, func(c candidate) bool { return c.entry.Error == nil }) {
		return nil
	}
	k.firstChecked = true
	var findings []error
	for _, dest := range k.destinations {
		t := dest.target
		checker, ok := t.Connector.(connector.Checker)
		if !ok {
			continue
		}
		var sample []item.Object
		for _, c := range k.chunk {
			own := ownKeys{def: k.m.Def, from: t.Def, identity: c.entry.Identity, standIn: "1"}
			if record, err := t.Def.Map.Record(c.value, own.before(c.entry.Ref)); c.entry.Error == nil && err == nil {
				sample = append(sample, connector.Sample(dest.conversion, record, c.typed()))
			}
		}
		err := t.WrapError(t.Retry.Do(ctx, func() error { return checker.Check(sqlsource.WithOrigin(ctx, k.m.Def, t.Def), sample) }))
		err = retry.UnlessTransient(err)
		if err == nil && !k.leader.HadRecords(t) && !k.force {
			err = refuseDoubles(ctx, t, sample)
		}
		findings = append(findings, err)
	}
	return errors.Join(findings...)
}

// refuseDoubles refuses a first run whose records are there already, where only tracking could find them again.
func refuseDoubles(ctx context.Context, t *coord.Target, sample []item.Object) error {
	if !t.Traits.AssignsKeys || !t.Traits.Literal || len(t.Def.Match) > 0 {
		return nil
	}
	var matches []item.Object
	for _, record := range sample[:min(len(sample), maxProbes)] {
		if key, _ := item.Pick(record, t.Traits.Key); key == nil {
			matches = append(matches, comparableFields(record))
		}
	}
	found := countFound(ctx, t, matches)
	// One field may differ from run to run, as a clock does, or be altered by a trigger.
	if len(matches) >= minInexactProbes && 2*found <= len(matches) {
		for _, name := range slices.Sorted(maps.Keys(matches[0])) {
			if rest := without(matches, name); rest != nil && countFound(ctx, t, rest) == len(rest) {
				found = len(rest)
				break
			}
		}
	}
	if 2*found <= len(matches) {
		return nil
	}
	return coord.Refuse("destination %s has %d of the first %d records already, and none is tracked, so a run would double them. "+
		"If an earlier run wrote them, use its --state or --namespace, or `jetferry import` its tracking. "+
		"To adopt them, set `match`; to add them again, add --force", t.Name, found, len(matches))
}

func countFound(ctx context.Context, t *coord.Target, matches []item.Object) (found int) {
	// A destination that cannot search by these fields may still take the records.
	results, _ := t.Search(ctx, matches)
	for _, result := range results {
		if result.Record != nil || result.Failure != nil && result.Failure.Category == item.Collision {
			found++
		}
	}
	return found
}

// without leaves a field out of each match. It gives nil unless the rest still tells them all apart.
func without(matches []item.Object, name string) (rest []item.Object) {
	seen := map[item.Hash]bool{}
	for _, match := range matches {
		match = maps.Clone(match)
		delete(match, name)
		hash, _ := item.HashOf(match) // It has been hashed as part of its record.
		if seen[hash] {
			return nil
		}
		seen[hash], rest = true, append(rest, match)
	}
	return rest
}

// comparableFields leaves out nulls, lists and objects.
func comparableFields(record item.Object) item.Object {
	fields := maps.Clone(record)
	maps.DeleteFunc(fields, func(_ string, v any) bool {
		switch v.(type) {
		case nil, []any, item.Object:
			return true
		}
		return false
	})
	return fields
}

// surveySource shows every item of the source to the conversions, once, when one of them has had to guess.
// An item far on, or beyond --limit, may show that a column is not base64.
func (k *keyChecker) surveySource(ctx context.Context) error {
	build := k.rebuildSource
	if build == nil {
		return nil
	}
	k.rebuildSource = nil
	slog.Info("reading the source once more, to see whether a binary column is base64 in every item; `bytes` under sql spares that", "migration", k.m.Name)
	source, err := build()
	if err != nil {
		return err
	}
	nullRefs := func(string, item.Identity) (key any, found bool) { return nil, true }
	return wrapSourceError(source.Read(ctx, func(row connector.Row) error {
		if row.PageEnd || row.Err != nil || k.m.Def.Skips(row.Value) {
			return nil
		}
		for _, dest := range k.destinations {
			// An item that cannot be mapped fails by itself.
			if record, err := dest.keyMap.Record(row.Value, nullRefs); err == nil {
				dest.conversion.Survey(record, item.Typed{Value: row.Value, Types: row.Types})
			}
		}
		return nil
	}))
}
