package coord

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

var caseFolder = cases.Fold()

// NormalizeKey gives a key as text without what servers commonly ignore: letter case, outer space, Unicode form and leading zeros.
func NormalizeKey(key item.Object) string {
	return joinValues(key, func(text string) string {
		return strings.TrimLeft(strings.TrimSpace(caseFolder.String(norm.NFKC.String(text))), "0")
	})
}

// KeyText gives a key as text, so that 7 and "7" are alike.
func KeyText(key item.Object) string {
	return joinValues(key, func(text string) string { return text })
}

func joinValues(key item.Object, form func(string) string) string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(key)) {
		text, _ := item.Text(key[name])
		out.WriteString(form(text) + "\x00")
	}
	return out.String()
}

// An Alias is a key, or match values, that a server may take for the key of a tracked record.
type Alias struct {
	Values item.Object
	Match  bool
	Of     *tracking.Record

	// Same says that both reach one record, and Apart that the tracked record is there and is not reached.
	Same, Apart bool
	// Failure says why reading could not tell.
	Failure *item.Failure
}

// CompareAliases reads both sides of each alias, at a destination that does not say which keys are the same.
func (t *Target) CompareAliases(ctx context.Context, aliases []*Alias) error {
	err := t.compare(ctx, aliases)
	if !t.Def.Owned || ctx.Err() != nil {
		return err
	}
	// An owned destination need not be readable. Its keys then count as they are spelt.
	for _, a := range aliases {
		if a.Failure != nil && a.Failure.Category != item.Unavailable {
			a.Failure = nil
		}
	}
	return nil
}

func (t *Target) compare(ctx context.Context, aliases []*Alias) error {
	found, err := t.readAliases(ctx, aliases)
	if err != nil {
		return err
	}
	tracked := make([]*tracking.Record, len(aliases))
	for i, a := range aliases {
		tracked[i] = a.Of
	}
	results, err := t.ReadTracked(ctx, tracked)
	if err != nil {
		return err
	}
	for i, a := range aliases {
		reached, current := found[a].Record, results[i].Record
		a.Failure = found[a].Failure
		if reached != nil {
			a.Failure = results[i].Failure
		}
		a.Same = reached != nil && current != nil && t.isSameRecord(a, reached, current)
		a.Apart = current != nil && !a.Same && found[a].Absence == ""
	}
	return nil
}

func (t *Target) readAliases(ctx context.Context, aliases []*Alias) (map[*Alias]connector.Result, error) {
	var byKey, byMatch []*Alias
	var keys []*tracking.Record
	var matches []item.Object
	for _, a := range aliases {
		if a.Match {
			byMatch, matches = append(byMatch, a), append(matches, a.Values)
			continue
		}
		key, err := item.Encode(a.Values)
		if err != nil {
			return nil, err
		}
		byKey, keys = append(byKey, a), append(keys, &tracking.Record{Destination: t.Name, Key: key})
	}
	keyed, err := t.ReadTracked(ctx, keys)
	if err != nil {
		return nil, err
	}
	matched, err := t.Search(ctx, matches)
	if err != nil {
		return nil, err
	}
	results, found := slices.Concat(keyed, matched), map[*Alias]connector.Result{}
	for i, a := range slices.Concat(byKey, byMatch) {
		found[a] = results[i]
	}
	return found, nil
}

// isSameRecord compares what an alias reached with the tracked record. Other fields may change
// from one read to the next, so the keys decide where the replies show them.
func (t *Target) isSameRecord(a *Alias, reached, current item.Object) bool {
	tracked, _ := DecodeKey(a.Of.Key) // It has just been read by this key.
	if key, _ := item.Pick(reached, t.Traits.Key); key != nil {
		other, _ := item.Pick(current, t.Traits.Key)
		if other == nil {
			other = tracked
		}
		return KeyText(key) == KeyText(other)
	}
	// Two records may well have equal fields, as after a move.
	if !a.Match && NormalizeKey(a.Values) != NormalizeKey(tracked) {
		return false
	}
	// Decoded JSON always hashes.
	reachedHash, _ := item.HashOf(reached)
	currentHash, _ := item.HashOf(current)
	return reachedHash == currentHash
}

// Search reads the record that has each set of values, outside any batch.
func (t *Target) Search(ctx context.Context, matches []item.Object) (results []connector.Result, err error) {
	if len(matches) == 0 {
		return nil, nil
	}
	requests := make([]connector.Request, len(matches))
	for i, match := range matches {
		requests[i] = connector.Request{Match: match, FailedBefore: true}
	}
	err = connector.Inspect(ctx, t.Connector, func(r connector.Records) (err error) {
		results, err = r.Read(ctx, requests)
		return err
	})
	return results, t.WrapError(cmp.Or(err, ctx.Err()))
}
