package discover

import (
	"errors"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

// A candidate is an item as the definition alone judges it.
type candidate struct {
	value any
	raw   []byte
	types item.Types
	at    connector.Position

	// identity is empty if the item has none, and key is the hash of its token.
	identity item.Identity
	key      item.Hash
	// content hashes all of the item, and version the part that matters.
	content, version item.Hash
	skipped          bool
	failure          *item.Failure
	// rowOnly says that the failure goes under the row's number, and is never replayed.
	rowOnly bool
	// partial says that the item lacks what a join did not find.
	partial bool
	// keyed says that a draft is needed only if the item moves.
	keyed bool
}

// A judge applies where, identity, version and schema.
type judge struct{ def *definition.Migration }

func (j judge) judge(row connector.Row) candidate {
	c := candidate{value: row.Value, raw: row.Raw, types: row.Types, at: row.At}
	if failure, ok := errors.AsType[*item.Failure](row.Err); ok {
		// The value is not an item, so the identity that it seems to have may be another's.
		c.failure, c.rowOnly = failure, true
		return c
	}
	// A verdict on a join that found nothing must not make the item an orphan.
	if j.assess(&c, row.Err); row.Unjoined != nil && (!c.skipped || j.def.WhereReadsJoin()) {
		c.failure, c.partial, c.skipped, c.rowOnly = row.Unjoined, true, false, c.rowOnly || c.identity == ""
	}
	return c
}

// payload gives the item's JSON, or nil for a row of which nothing could be read.
func (c candidate) payload() ([]byte, error) {
	if c.raw != nil || c.value == nil {
		return c.raw, nil
	}
	return item.Encode(c.value)
}

func (j judge) assess(c *candidate, broken error) {
	id, unnamed := j.def.Identity.One(c.value)
	if unnamed == nil {
		c.identity, unnamed = item.NewIdentity(id)
	}
	if unnamed == nil {
		c.key = item.HashText(c.identity.Token())
	} else {
		c.identity = ""
	}
	if broken == nil {
		c.content, broken = item.HashOf(c.value)
	}
	if broken != nil {
		c.failure, c.rowOnly = item.Fail(item.Invalid, "%s: %v", c.at, broken), true
		return
	}

	skipped, err := j.def.Verdict(c.value)
	if err != nil {
		c.failure = item.Fail(item.Mapping, "%s: where: %v", c.at, err)
	} else if skipped {
		c.skipped = true
		return
	}
	if unnamed != nil {
		c.failure, c.rowOnly = item.Fail(item.Invalid, "%s: `%s`: %v", c.at, j.def.Identity, unnamed), true
	}
	if c.version = c.content; c.failure != nil {
		return
	}
	if err := j.def.Schema.Validate(c.value); err != nil {
		c.failure = item.Fail(item.Invalid, "%s: the item %v", c.at, err)
	} else if j.def.Version != nil {
		// Several values, as in `.name, .email`, count together.
		parts, err := j.def.Version.All(c.value)
		if err == nil {
			c.version, err = item.HashOf(parts)
		}
		if err != nil {
			c.failure = item.Fail(item.Mapping, "%s: version: %v", c.at, err)
		}
	}
}

func duplicateFailure(c candidate) *item.Failure {
	return item.Fail(item.Duplicate, "%s: an earlier, different item has the identity %s too", c.at, item.Shorten(string(c.identity), 100))
}
