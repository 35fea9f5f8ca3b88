package discover

import (
	"context"
	"errors"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// A candidate is one row of the source on its way to the queue. Each stage fills in more of it.
type candidate struct {
	// entry is what goes into a batch. Its Error is the first failure that any stage found.
	entry events.Entry
	// value is the decoded item.
	value any
	at    connector.Position

	// id is idOf the identity, or zero if the item has none.
	id item.Hash
	// content hashes the whole item.
	content item.Hash
	// skipped says that `where` leaves it out.
	skipped bool
	// rowOnly says that its failure is tracked under the row's number, and is never replayed.
	rowOnly bool
	// onlyIfMoved says that the entry is a draft which is needed only if the item's keys change.
	onlyIfMoved bool
	// wants is the keys that it needs, once the keyChecker has worked them out.
	wants []want
	// shares is those that other items may have too.
	shares []share
	// place is set while a wave takes it from its line.
	place *place
}

// idOf gives the hash under which this package's tables know an item.
func idOf(identity item.Identity) item.Hash { return item.HashText(identity.Token()) }

func (c *candidate) typed() item.Typed { return item.Typed{Value: c.value, Types: c.entry.Types} }

// encodePayload fills in the payload where the source gave no JSON text. It is left until an item
// is known to need a write. A row of which nothing could be read has none.
func (c *candidate) encodePayload() (err error) {
	if c.entry.Payload == nil && c.value != nil {
		c.entry.Payload, err = item.Encode(c.value)
	}
	return err
}

// evaluate applies the definition's identity, where, schema and version to a row. It knows nothing of tracking.
func evaluate(def *definition.Migration, hasher *item.RowHasher, row connector.Row) candidate {
	c := candidate{entry: events.Entry{Payload: row.Raw, Types: row.Types}, value: row.Value, at: row.At}
	if failure, ok := errors.AsType[*item.Failure](row.Err); ok {
		// The value is not an item, so the identity that it seems to have may be another's.
		c.entry.Error, c.rowOnly = failure, true
		return c
	}
	c.applyDefinition(def, hasher, row.Err)
	// If `where` reads a join that found nothing, skipping the item would wrongly make it an orphan.
	if row.JoinFailure != nil && (!c.skipped || def.WhereReadsJoin()) {
		c.entry.Error, c.entry.Partial = row.JoinFailure, true
		c.skipped = false
		c.rowOnly = c.rowOnly || c.entry.Identity == ""
	}
	return c
}

func (c *candidate) applyDefinition(def *definition.Migration, hasher *item.RowHasher, rowErr error) {
	// Even a broken row keeps its identity, so that its item is not taken for an orphan.
	identityErr := c.identify(def)
	if rowErr == nil {
		c.content, rowErr = hasher.Hash(c.value)
	}
	if rowErr != nil {
		c.entry.Error, c.rowOnly = item.Fail(item.Invalid, "%s: %v", c.at, rowErr), true
		return
	}
	skipped, whereErr := def.EvaluateWhere(c.value)
	if skipped && whereErr == nil {
		c.skipped = true
		return
	}
	c.entry.Version = c.content
	if c.entry.Types != "" && def.TypesVary() {
		c.entry.Version = c.content.With(item.HashText(string(c.entry.Types)))
	}
	switch {
	case identityErr != nil:
		c.entry.Error, c.rowOnly = item.Fail(item.Invalid, "%s: `%s`: %v", c.at, def.Identity, identityErr), true
	case whereErr != nil:
		c.entry.Error = item.Fail(item.Mapping, "%s: where: %v", c.at, whereErr)
	default:
		c.entry.Error = c.applySchemaAndVersion(def)
	}
}

func (c *candidate) identify(def *definition.Migration) error {
	value, err := def.Identity.One(c.value)
	if err != nil {
		return err
	}
	identity, err := item.NewIdentity(value)
	if err != nil {
		return err
	}
	c.entry.Identity, c.id = identity, idOf(identity)
	return nil
}

func (c *candidate) applySchemaAndVersion(def *definition.Migration) *item.Failure {
	if err := def.Schema.Validate(c.value); err != nil {
		return item.Fail(item.Invalid, "%s: the item %v", c.at, err)
	}
	if def.Version == nil {
		return nil
	}
	// Several values, as in `.name, .email`, count together.
	parts, err := def.Version.All(c.value)
	if err == nil {
		c.entry.Version, err = item.HashOf(parts)
	}
	if err != nil {
		return item.Fail(item.Mapping, "%s: version: %v", c.at, err)
	}
	return nil
}

func (c *candidate) duplicateFailure() *item.Failure {
	return item.Fail(item.Duplicate, "%s: an earlier, different item has the identity %s too", c.at, item.Shorten(string(c.entry.Identity), 100))
}

// A Preview is a row as a run would evaluate it, leaving tracking aside.
type Preview struct {
	item.Typed
	At      connector.Position
	Skipped bool
	Failure *item.Failure
}

// First evaluates up to n rows of a source, and stops reading.
func First(ctx context.Context, def *definition.Migration, source sources.Reader, n int) (rows []Preview, err error) {
	var hasher item.RowHasher
	err = source.Read(ctx, func(row connector.Row) error {
		if row.PageEnd {
			return nil
		}
		c := evaluate(def, &hasher, row)
		rows = append(rows, Preview{c.typed(), c.at, c.skipped, c.entry.Error})
		if len(rows) >= n {
			return errLimitReached
		}
		return nil
	})
	if errors.Is(err, errLimitReached) {
		err = nil
	}
	return rows, err
}
