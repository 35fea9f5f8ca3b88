package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

// order names the migrations, and makes each depend on the tables that it refers to, except where that would close a cycle.
func (b *builder) order(ctx context.Context) error {
	b.nameEntries()
	parents := map[*entry][]*entry{}
	for _, e := range b.entries {
		found, err := b.parentsOf(ctx, e)
		if err != nil {
			return err
		}
		parents[e] = found
	}
	for _, e := range b.entries {
		for _, parent := range parents[e] {
			if !reaches(parent, e, func(e *entry) []*entry { return e.dependsOn }) {
				e.dependsOn = append(e.dependsOn, parent)
			}
		}
		onCycle := slices.ContainsFunc(parents[e], func(parent *entry) bool { return reaches(parent, e, func(e *entry) []*entry { return parents[e] }) })
		switch {
		case !onCycle:
		case b.destination.SkipsChecks:
			e.checksAfter = true
		case e.Existing != nil && slices.ContainsFunc(parents[e], func(parent *entry) bool { return parent != e && !slices.Contains(e.dependsOn, parent) }):
			b.warn(e, "its foreign keys form a cycle, and this user may not turn their checks off; `jetferry check` gives the remedies")
		}
	}
	return nil
}

// parentsOf goes by the foreign keys that the destination has, or will have.
func (b *builder) parentsOf(ctx context.Context, e *entry) ([]*entry, error) {
	referred := map[string]bool{}
	if e.Existing == nil {
		for _, k := range e.ForeignKeys {
			if k.References != nil {
				referred[k.References.Source.SQL] = true
			}
		}
		return slices.DeleteFunc(slices.Clone(b.entries), func(parent *entry) bool { return !referred[parent.Source.SQL] }), nil
	}
	keys := slices.Clone(e.Existing.ForeignKeys)
	for _, name := range b.destination.Partitions[e.To] {
		partition, err := b.destination.Describe(ctx, name)
		if err != nil {
			return nil, err
		}
		keys = append(keys, partition.ForeignKeys...)
	}
	for _, k := range keys {
		referred[k.Parent] = true
	}
	return slices.DeleteFunc(slices.Clone(b.entries), func(parent *entry) bool { return parent.Existing == nil || !referred[parent.Existing.SQL] }), nil
}

// reaches reports whether from is goal, or leads there.
func reaches(from, goal *entry, next func(*entry) []*entry) bool {
	seen := map[*entry]bool{}
	for queue := []*entry{from}; len(queue) > 0; queue = queue[1:] {
		if e := queue[0]; !seen[e] {
			seen[e], queue = true, append(queue, next(e)...)
		}
	}
	return seen[goal]
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// maxName leaves room for a number within the 64 characters of a migration's name.
const maxName = 58

// nameEntries lets the tables whose names need no change go first.
func (b *builder) nameEntries() {
	taken := map[string]bool{definition.SchemaBefore: true, definition.SchemaAfter: true}
	for _, e := range b.entries {
		if name := e.From.String(); item.IsToken(name) && name[0] != '-' && !taken[name] {
			e.name, taken[name] = name, true
		}
	}
	for _, e := range b.entries {
		base := strings.Trim(notInName.ReplaceAllString(e.From.String(), "_"), "_-")
		base = cmp.Or(base[:min(len(base), maxName)], "table")
		for n, name := 2, base; e.name == ""; n, name = n+1, fmt.Sprint(base, "_", n) {
			if !taken[name] {
				e.name, taken[name] = name, true
			}
		}
	}
}
