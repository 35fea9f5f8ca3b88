package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/jetferry/jetferry/connector"
)

const duplicateKey = 11000

// largestBulks are smaller for updates and deletes, which the server runs one by one.
var largestBulks = map[operation]int{insert: 1000, update: 200, remove: 200}

// A refusal is the server's error for one statement of a bulk.
type refusal = mongo.WriteError

func changesFor(requests []connector.Request) ([]*change, []connector.Result) {
	changes, results := make([]*change, len(requests)), make([]connector.Result, len(requests))
	for i, request := range requests {
		changes[i] = &change{request: request, result: &results[i]}
	}
	return changes, results
}

func (d *destination) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	changes, results := changesFor(requests)
	if d.env.Owned {
		return results, unlessStopping(ctx, d.writeOwned(ctx, changes))
	}
	return results, unlessStopping(ctx, d.apply(ctx, changes, d.planWrite))
}

// writeOwned serves requests for which the engine has read nothing. It reads only the documents
// that are tracked, and those that an insert runs into.
func (d *destination) writeOwned(ctx context.Context, changes []*change) error {
	var tracked []*change
	var reads []connector.Request
	for _, c := range changes {
		if c.request.Tracked && c.request.Current == nil {
			tracked, reads = append(tracked, c), append(reads, c.request)
		}
	}
	found, err := d.Read(ctx, reads)
	if err != nil {
		return err
	}
	for i, c := range tracked {
		c.request.Current = found[i].Record
	}
	if err := d.apply(ctx, changes, d.planWrite); err != nil {
		return err
	}
	return d.apply(ctx, slices.DeleteFunc(changes, func(c *change) bool { return !c.result.Unfinished() }), d.planWrite)
}

func (d *destination) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	changes, results := changesFor(requests)
	return results, unlessStopping(ctx, d.apply(ctx, changes, d.planDelete))
}

// apply sends the changes in bulks of one operation, and fills in the results.
func (d *destination) apply(ctx context.Context, changes []*change, plan func(*change) *connector.Failure) error {
	bulks := map[operation][]*change{}
	for _, c := range changes {
		c.result.Failure = plan(c)
		if c.result.Failure == nil {
			bulks[c.operation] = append(bulks[c.operation], c)
		}
	}
	// An update may free a unique value that an insert needs.
	for _, op := range []operation{update, insert, remove} {
		for rest := bulks[op]; len(rest) > 0; {
			bulk, unclear, err := d.send(ctx, op, rest)
			if err == nil {
				err = d.lookInto(ctx, unclear)
			}
			if err != nil {
				return err
			}
			rest = rest[len(bulk):]
		}
	}
	return nil
}

// send sends the first of some changes as one bulk. It gives those, and the ones among them whose
// outcome only a read can show. Sending a change again is safe: an insert then meets its own key,
// and the guard of an update or a delete no longer holds.
func (d *destination) send(ctx context.Context, op operation, changes []*change) (bulk, unclear []*change, _ error) {
	size := d.writeSizes[op]
	bulk = changes
	var allApplied bool
	sent, err := d.pool.One(ctx, string(op), func(ctx context.Context, _ connector.Request) (connector.Object, error) {
		// The driver passes this deadline on as maxTimeMS, which makes Traits.WriteTimeout true.
		ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
		defer cancel()
		var l *layout
		err := d.query(ctx, func(_ context.Context, current *layout) error {
			l = current
			return nil
		})
		if err == nil {
			err = connector.Permit(ctx)
		}
		if err != nil {
			return nil, err
		}
		bulk = bulk[:size.limit(len(bulk))]
		start := time.Now()
		allApplied, err = d.bulkWrite(ctx, l, bulk)
		size.adapt(len(bulk), time.Since(start), err)
		for _, c := range bulk {
			c.result.Unsure = c.result.Unsure || err != nil
			c.result.Interrupted = c.result.Interrupted || mongo.IsNetworkError(err)
		}
		return nil, d.writeError(err)
	}, connector.Request{})
	if !sent.Done {
		return nil, nil, errors.Join(err, ctx.Err())
	}
	for _, c := range bulk {
		switch {
		case c.refusal == nil && allApplied:
			c.succeed()
		case c.refusal == nil:
			// The server counts what it has matched, and does not say which.
			c.result.Unsure = true
			unclear = append(unclear, c)
		case c.operation == insert && c.refusal.Code == duplicateKey:
			unclear = append(unclear, c)
		default:
			c.result.Failure = c.refused()
		}
	}
	return bulk, unclear, nil
}

// bulkWrite sets each change's refusal, and reports whether all the others were applied.
func (d *destination) bulkWrite(ctx context.Context, l *layout, bulk []*change) (allApplied bool, _ error) {
	for _, c := range bulk {
		c.refusal = nil
	}
	if filter := d.jointFilter(bulk); filter != nil {
		counts, err := l.collection.DeleteMany(ctx, filter, options.DeleteMany().SetCollation(l.override))
		if err == nil {
			return int(counts.DeletedCount) == len(bulk), nil
		}
		// After a refusal, the statements below show which documents it is about. Some may be gone already.
		if exception, isAnswer := errors.AsType[mongo.WriteException](err); !isAnswer || exception.WriteConcernError != nil {
			return false, err
		}
		for _, c := range bulk {
			c.result.Unsure = true
		}
		if err := connector.Permit(ctx); err != nil {
			return false, err
		}
	}
	models := make([]mongo.WriteModel, len(bulk))
	for i, c := range bulk {
		switch c.operation {
		case insert:
			models[i] = &mongo.InsertOneModel{Document: c.document}
		case update:
			models[i] = &mongo.UpdateOneModel{Filter: c.filter, Update: c.update, Collation: l.override}
		case remove:
			models[i] = &mongo.DeleteOneModel{Filter: c.filter, Collation: l.override}
		}
	}
	counts, err := l.collection.BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false))
	exception, isAnswer := errors.AsType[mongo.BulkWriteException](err)
	if err != nil && (!isAnswer || exception.WriteConcernError != nil) {
		return false, err
	}
	for _, refused := range exception.WriteErrors {
		if slices.Contains(transientCodes, refused.Code) {
			return false, refused.WriteError
		}
		bulk[refused.Index].refusal = &refused.WriteError
	}
	return int(counts.InsertedCount+counts.MatchedCount+counts.DeletedCount)+len(exception.WriteErrors) == len(bulk), nil
}

// writeError words the error of a whole bulk, any part of which may have been applied.
func (d *destination) writeError(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", d, err)
	if !isTransient(err) {
		return err
	}
	if isTimeout(err) {
		err = fmt.Errorf("%w; if the server is up but slow, raise `timeout`", err)
	}
	return &connector.Transient{Err: err, Down: true, Unsure: true, Interrupted: mongo.IsNetworkError(err)}
}

// lookInto reads the documents of some changes to find out what became of each.
func (d *destination) lookInto(ctx context.Context, changes []*change) error {
	keys := make([]key, len(changes))
	for i, c := range changes {
		keys[i] = c.key
	}
	found, err := d.find(ctx, keys)
	for i, read := range found {
		c := changes[i]
		switch {
		case read.Failure != nil:
			c.result.Failure = read.Failure
		case c.isShownBy(read.Record) && c.result.Unsure:
			c.succeed()
		case c.operation == insert && read.Record == nil && c.refusal != nil:
			c.result.Failure = c.refused()
		case c.operation == insert && read.Record != nil && d.env.Owned:
			// writeOwned makes it an update.
			c.request.Current = read.Record
		default:
			c.result.Failure = connector.Fail(connector.Conflict, "someone else made, changed or deleted the document %s just before it was to be written, "+
				"so it is left as it is; run again", connector.Preview(c.request.Key))
		}
	}
	return err
}

func (c *change) succeed() {
	c.result.Done, c.result.Record, c.result.Differing = true, c.after, c.differing
}

func (c *change) refused() *connector.Failure {
	cause := c.refusal.Message
	if details := c.refusal.Details.Lookup("details"); !details.IsZero() {
		cause += ": " + details.String()
	}
	failure := connector.Fail(connector.Rejected, "MongoDB refused the document: %s", cause)
	// Another item may be about to give up the value.
	failure.Blocked = c.refusal.Code == duplicateKey
	return failure
}
