package httpdest

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jetferry/jetferry/internal/item"
)

const mayHaveOtherKey = "it is not under its key, but the API may have given it another"

// A lookup is the result of looking for the record of a create whose outcome is unknown.
type lookup struct {
	// key and record are set if it was found.
	key, record item.Object
	// absent says that there is provably no record.
	absent bool
	// unlisted says that find does not show it, but find may lag behind writes.
	unlisted bool
	// absence is set if absent or unlisted rests on a "not found", which may be a gateway's.
	absence string
	// unfinished says that the run is stopping.
	unfinished bool
	// replayed says that the record is from the create's own reply.
	replayed bool
	// why explains a result with no record, for messages.
	why string
}

func (d *destination) canLookUp(j *job) bool {
	return j.Key != nil && !d.owned || j.Match != nil && d.finder != nil
}

// failedLookup is the lookup whose request failed.
func failedLookup(probe *job, err error) (lookup, error) {
	return lookup{unfinished: err != nil || probe.result.Unfinished(), why: fmt.Sprint("looking for it failed: ", probe.result.Failure)}, err
}

// lookUp looks for the record of a create by its own key, and then by find. It only reads.
func (d *destination) lookUp(ctx context.Context, j *job) (lookup, error) {
	probe, why := j.newRead(j.Key), "no find is set to look for it"
	if j.Key != nil && !d.owned {
		switch err := d.read(ctx, []*job{probe}); {
		case err != nil || !probe.ok():
			return failedLookup(probe, err)
		case probe.result.Record != nil:
			return lookup{key: j.Key, record: probe.result.Record}, nil
		case d.keepsKeys():
			return lookup{absent: true, absence: probe.result.Absence, why: "it is not under its key"}, nil
		}
		why = mayHaveOtherKey
	}
	switch {
	case d.finder == nil:
		return lookup{why: why}, nil
	case j.Match == nil:
		return lookup{why: "it has no value for a `match` field, so find cannot look for it"}, nil
	}
	probe.Match = j.Match
	switch s, err := d.find(ctx, probe); {
	case err != nil || !probe.ok():
		return failedLookup(probe, err)
	case len(s.hits) == 1:
		return lookup{key: s.hits[0].Key, record: s.hits[0].result.Record}, nil
	case len(s.hits) > 1:
		return lookup{why: fmt.Sprintf("find gives %d records that match", len(s.hits))}, nil
	case s.similar != nil:
		return lookup{why: d.describeSimilar(s.similar)}, nil
	case s.unfiltered:
		return lookup{why: "find gives other records, so the API ignores its filter or rewrites the values"}, nil
	}
	return d.lookUpNormalized(ctx, probe)
}

// lookUpNormalized continues after a find that showed nothing. The API may have stored the
// values in a normalised form, so that proves absence only once the likely forms are ruled out.
func (d *destination) lookUpNormalized(ctx context.Context, probe *job) (lookup, error) {
	if why := d.normalization.whyUnsure(probe.Match); why != "" {
		return lookup{why: "find does not show it, but " + why}, nil
	}
	absence := probe.result.Absence
	for _, variant := range d.normalization.variants(probe.Match) {
		probe.Match = variant
		s, err := d.find(ctx, probe)
		switch {
		case err != nil || !probe.ok():
			return failedLookup(probe, err)
		case len(s.hits) > 0:
			return lookup{why: d.describeSimilar(overlay(s.hits[0].result.Record, s.hits[0].Key))}, nil
		case s.similar != nil:
			return lookup{why: d.describeSimilar(s.similar)}, nil
		}
		absence = cmp.Or(absence, probe.result.Absence)
	}
	if d.settings.Find.Consistent {
		return lookup{absent: true, absence: absence, why: "find does not show it"}, nil
	}
	return lookup{unlisted: true, absence: absence, why: "find does not show it, which proves nothing without find.consistent"}, nil
}
