package process

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/tracking"
)

// An output collects a batch's writes to one destination.
type output struct {
	target     *coord.Target
	conversion connector.Conversion
	hasher     item.RowHasher
	steps      []batch.Step
}

// newOutputs gives one for each destination. It asks for no conversion if the batch has nothing to map.
func newOutputs(ctx context.Context, b *batch.Batch) (outputs []*output, err error) {
	for _, t := range b.Migration.Targets {
		out := &output{target: t}
		if slices.ContainsFunc(b.Items, needsMapping) {
			out.conversion, err = t.Conversion(ctx)
			out.steps = make([]batch.Step, 0, len(b.Items))
		}
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, out)
	}
	return outputs, nil
}

func needsMapping(it *batch.Item) bool {
	return it.Active() && it.Entry.Error == nil && !it.Entry.Drop && !it.Entry.Prune && !it.Entry.Unlink && !it.Entry.GiveWay
}

// waitsFor reports whether an item is mapped only once the destinations before this one have given it its keys.
func (out *output) waitsFor(it *batch.Item) bool {
	// To vacate is to write nothing, so the keys are those that the item has now.
	return out.target.Def.RefersBack && !it.Entry.Vacate
}

// mapItem adds to those of the outputs that wait for earlier writes, or to the others, the step that writes the item there.
func mapItem(b *batch.Batch, it *batch.Item, outputs []*output, waiting bool) *item.Failure {
	value, err := item.Decode(it.Entry.Payload)
	if err != nil {
		return item.Fail(item.Invalid, "%v", err)
	}
	for _, out := range outputs {
		if out.waitsFor(it) != waiting {
			continue
		}
		if failure := out.add(b, it, item.Typed{Value: value, Types: it.Entry.Types}); failure != nil {
			return failure
		}
	}
	// Until the writes are confirmed, the records may refer to the old items or the new.
	it.Tracking.Refers, it.Tracking.Uses = tracking.Union(it.Tracking.Refers, it.Refers), tracking.Union(it.Tracking.Uses, it.Uses)
	return nil
}

func (out *output) add(b *batch.Batch, it *batch.Item, from item.Typed) *item.Failure {
	t := out.target
	var refs mapping.Refs
	if it.Entry.Refs != nil || t.Def.RefersBack {
		refs = withOwnKeys(b, t, it, recordingRefs(b, it))
	}
	record, failure := t.RecordFor(from, refs, out.conversion)
	if failure != nil {
		return failure
	}
	hash, err := out.hasher.Hash(record)
	if err != nil {
		return t.MapFailure(err)
	}
	if len(t.Def.CreateOnly) > 0 {
		// A change to such a field alone is no reason to write.
		hash, _ = item.HashOf(t.Updatable(record)) // The whole has been hashed.
	}
	key, match, failure := t.Locate(record)
	if failure != nil {
		return failure
	}
	step := batch.Step{Item: it, Action: batch.Write, Record: record, Key: key, Match: match}
	step.Sent, step.Members = b.Run.WithGeneration(t.SentHash(hash)), out.hasher.Members()
	if it.Entry.Refs != nil && b.Migration.Def.InPasses() {
		step.Unlinked = unlinked(b, t, it, out.conversion, from, step.Record)
	}
	countsOnce := !it.Entry.Draft && !it.Entry.Vacate && !it.Entry.Again
	if tally := b.Migration.Node.Nulls[t.Def]; tally != nil && countsOnce {
		tally.Add(it.Entry.Identity.String(), t.Def.Map.NullTexts(from.Value, refs, step.Record))
	}
	// New bytes may have given the item a new key at an earlier destination.
	if !it.Entry.Recheck || t.Traits.Fetches || t.Def.RefersBack {
		out.steps = append(out.steps, step)
	}
	return nil
}
