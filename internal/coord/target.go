package coord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/dryrun"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/metrics"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A Target is one destination of a migration, connected.
type Target struct {
	Name      string
	Def       *definition.Destination
	Connector connector.Destination
	Traits    connector.Traits
	// Transacts says that the connector is Transactional.
	Transacts   bool
	RateLimiter *lease.RateLimiter
	// Retry repeats a whole transaction. Other connectors retry each request themselves.
	Retry retry.Policy
	// UntracedCreates is a lock, held by the one batch of this replica that sends creates which could not be found after a crash.
	UntracedCreates chan struct{}
	// FirstWrite is a lock, held by the one batch that writes while no record is known to exist.
	FirstWrite chan struct{}
	// View is what tracking keeps of Traits.View.
	View string
	// Opaque is the fields whose stored form cannot be told from what was sent, as with a hashed password.
	Opaque FieldSet

	writeFormat item.Hash
	converter   connector.Converter
	migration   *Migration
	witnesses   witnesses
	behavior    behavior
}

func newTarget(m *Migration, def *definition.Destination) (*Target, error) {
	limiter, err := m.Heartbeat.RateLimiter(m.Name+"."+def.Name, time.Duration(def.Rate))
	if err != nil {
		return nil, err
	}
	env := connector.Env{
		Options:  def.Options(),
		Wait:     limiter.Wait,
		Throttle: limiter.Throttle,
		Retried:  metrics.Retries.WithLabelValues(m.Name, def.Name).Inc,
		Observe: func(operation string, took time.Duration) {
			metrics.Latency.WithLabelValues(m.Name, def.Name, operation).Observe(took.Seconds())
		},
	}
	dest, err := def.Open(env)
	if err != nil {
		limiter.Close()
		return nil, &definition.Error{Message: fmt.Sprintf("%s: destination %s: %v", m.Name, def.Name, err)}
	}
	if m.Node.Uncreated[def] {
		dest = dryrun.Empty(dest)
	}
	converter, _ := dest.(connector.Converter)
	if m.Node.Wrap != nil {
		dest = m.Node.Wrap(def, dest)
	}
	t := &Target{Name: def.Name, Def: def, Connector: dest, Traits: dest.Traits(), RateLimiter: limiter, converter: converter, migration: m}
	t.UntracedCreates, t.FirstWrite = make(chan struct{}, 1), make(chan struct{}, 1)
	if t.Traits.View != "" {
		t.View = item.HashText(t.Traits.View).String()[:8]
	}
	t.Retry = retry.Policy{Retries: def.Retries, Throttle: env.Throttle, Retried: env.Retried}
	_, t.Transacts = dest.(connector.Transactional)
	t.writeFormat = item.HashText(t.Traits.WriteFormat)
	if len(def.Remember) > 0 {
		// Only a write brings the fields into tracking.
		t.writeFormat = t.writeFormat.With(item.HashText(fmt.Sprintf("remember %q", def.Remember)))
	}
	return t, nil
}

// digest changes whenever an item might be written differently here.
func (t *Target) digest() item.Hash {
	digest := item.HashText(fmt.Sprintf("%q %q %q %q", t.Name, t.Def.Map, t.Traits.Key, t.Def.Match)).With(t.writeFormat)
	if t.Def.KeepDropped {
		digest = digest.With(item.HashText("keep_dropped"))
	}
	if t.Def.Existing == definition.Keep || len(t.Def.CreateOnly) > 0 {
		digest = digest.With(item.HashText(fmt.Sprintf("%s %q", t.Def.Existing, t.Def.CreateOnly)))
	}
	if t.Def.Schema != nil {
		return digest.With(t.Def.Schema.Digest)
	}
	return digest
}

// InFlight is the most records that one replica has on their way, or 0 where they travel in bulk.
func (t *Target) InFlight() int { return t.Traits.Concurrency * max(t.Traits.Group, 1) }

// OneAtATime reports whether a replica keeps its writes here in the order of the queue.
func (t *Target) OneAtATime() bool { return t.Def.Concurrency == 1 }

// Generates reports whether keys are assigned inside a transaction, and so known before it commits.
func (t *Target) Generates() bool { return t.Transacts && t.Traits.AssignsKeys }

// MapFailure turns an error of the destination's map into an item's failure.
func (t *Target) MapFailure(err error) *item.Failure {
	if failure, ok := errors.AsType[*item.Failure](err); ok {
		return failure
	}
	return item.Fail(item.Mapping, "%s: map: %v", t.Name, err)
}

// Conversion gives what converts mapped records to the destination's present types, with retries.
func (t *Target) Conversion(ctx context.Context) (conversion connector.Conversion, err error) {
	if t.converter == nil {
		return connector.AsMapped{}, nil
	}
	err = t.Retry.Do(ctx, func() (err error) {
		conversion, err = t.converter.Conversion(ctx)
		return err
	})
	return conversion, t.WrapError(err)
}

// WrapFailure names the destination in a failure, if the migration has several.
func (t *Target) WrapFailure(failure *item.Failure) *item.Failure {
	if failure == nil || len(t.migration.Targets) == 1 {
		return failure
	}
	named := *failure
	named.Message = t.Name + ": " + named.Message
	return &named
}

// SentHash gives the hash of a record as it would be sent, from that of its value.
func (t *Target) SentHash(record item.Hash) item.Hash { return record.With(t.writeFormat) }

// Locate picks from a record what names it. The key is nil if the destination is to assign it,
// and match is nil unless all `match` fields have a value.
func (t *Target) Locate(record item.Object) (key, match item.Object, failure *item.Failure) {
	key, lacking := item.Pick(record, t.Traits.Key)
	if key == nil && !t.Traits.AssignsKeys {
		return nil, nil, item.Fail(item.Mapping, "%s: the record's key field %q is null or missing; give it in `map`, or set `key`", t.Name, lacking)
	}
	if len(t.Def.Match) > 0 {
		match, _ = item.Pick(record, t.Def.Match)
	}
	return key, match, nil
}

// Canonical gives each key in the form in which the destination compares it, with retries.
func (t *Target) Canonical(ctx context.Context, keys []item.Object) (names []connector.Name, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	err = t.Retry.Do(ctx, func() (err error) {
		names, err = t.Connector.Canonical(ctx, keys)
		return err
	})
	return names, t.WrapError(err)
}

// ReadTracked is Read for tracked records, outside any batch.
func (t *Target) ReadTracked(ctx context.Context, records []*tracking.Record) (results []connector.Result, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	requests := make([]connector.Request, len(records))
	for i, record := range records {
		key, err := t.KeyOf(record)
		if err != nil {
			return nil, t.WrapError(err)
		}
		// Failing keeps these few reads from counting towards an outage.
		requests[i] = connector.Request{Key: key, Tracked: true, FailedBefore: true}
	}
	err = t.Attempt(ctx, func() error {
		return connector.Inspect(ctx, t.Connector, func(r connector.Records) (err error) {
			results, err = t.Read(ctx, r, requests)
			return err
		})
	})
	return results, t.WrapError(cmp.Or(err, ctx.Err()))
}

// Attempt runs try, again after a transient error if it is a transaction.
func (t *Target) Attempt(ctx context.Context, try func() error) error {
	if !t.Transacts {
		return try()
	}
	return t.Retry.Do(ctx, try)
}

// WrapError names the destination in an error.
func (t *Target) WrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("destination %s: %w", t.Name, err)
}

// DecodeKey decodes a stored key.
func DecodeKey(stored jsontext.Value) (item.Object, error) {
	v, err := item.Decode(stored)
	obj, ok := v.(item.Object)
	if err == nil && !ok {
		err = fmt.Errorf("tracking holds the key %s, which is no object", item.Preview(v))
	}
	return obj, err
}
