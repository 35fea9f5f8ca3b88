package scaffold

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
	"github.com/jetferry/jetferry/internal/suggest"
)

// choose applies --tables and --exclude.
func choose(all []schema.Name, o Options) ([]schema.Name, error) {
	if len(all) == 0 {
		return nil, badChoice("%s has no tables, or none that this user may see; check --from", o.From.Address)
	}
	wanted, badTables := matching(all, "--tables", o.Tables)
	excluded, badExclude := matching(all, "--exclude", o.Exclude)
	if err := errors.Join(badTables, badExclude); err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(name schema.Name) bool { return len(o.Tables) > 0 && !wanted[name] || excluded[name] })
	if len(chosen) == 0 {
		return nil, badChoice("--exclude leaves no table to copy")
	}
	return chosen, nil
}

// matching takes a pattern as a name if some table has it, since a name may hold * or [.
func matching(all []schema.Name, flag string, patterns []string) (map[schema.Name]bool, error) {
	texts, matched := sqldb.Map(all, schema.Name.String), map[schema.Name]bool{}
	var faults []error
	for _, pattern := range patterns {
		isName, found := slices.Contains(texts, pattern), false
		for i, text := range texts {
			// A slash in a name is not a separator. A bad pattern matches nothing.
			isMatch, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(text, "/", "\x00"))
			if text == pattern || isMatch && !isName {
				matched[all[i]], found = true, true
			}
		}
		if !found {
			faults = append(faults, badChoice("%s %q matches no table; did you mean %q?", flag, pattern, suggest.Nearest(pattern, texts)))
		}
	}
	return matched, errors.Join(faults...)
}

// places pairs the source's tables with those that the destination has. Exact names go first, and no table is used twice.
// The tables that are not chosen take part, so that a chosen one never gets the copy of another.
func (b *builder) places() map[schema.Name]schema.Name {
	places, free := map[schema.Name]schema.Name{}, slices.Clone(b.destination.Tables)
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, name := range b.source.Tables {
			wanted := b.destination.Place(name, b.source.Tables)
			i := slices.IndexFunc(free, func(have schema.Name) bool { return equal(have.Schema, wanted.Schema) && equal(have.Name, wanted.Name) })
			if _, placed := places[name]; i >= 0 && !placed {
				places[name] = free[i]
				free = slices.Delete(free, i, i+1)
			}
		}
	}
	return places
}
