package discover

import (
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/definition"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
)

// maxChunkBytes bounds a keyChecker's chunk, as coord.KeysPerCall does.
const maxChunkBytes = 8 << 20

// A keyChecker keeps an item from being written under a key that another item holds. It works
// in chunks, since only the destination can say which keys are the same.
type keyChecker struct {
	m       *coord.Migration
	leader  *coord.Leader
	census  *census
	holders *keyHolders
	// An item goes on to the leader, or to contenders if its key may yet become free.
	contenders *contenders
	sharers    *sharers
	// noWait says that there is no later pass in which a key could become free.
	force, noWait bool
	// rebuildSource is for surveySource. It is nil once used, and for a source that can be read only once.
	rebuildSource func() (sources.Reader, error)

	// destinations is set at the first chunk, so a run that changes nothing does not pay for it.
	destinations []keyedDestination
	chunk        []candidate
	chunkBytes   int
	// firstChecked says that checkFirstRecords has had its records.
	firstChecked bool

	// added counts all entries so far.
	added int
	// creates says that some item may get a new record.
	creates bool
}

// A keyedDestination is what it takes to work out an item's keys at one destination.
type keyedDestination struct {
	target     *coord.Target
	keys       *keyIndex
	conversion connector.Conversion
	// keyMap computes only the key and match fields, and those that the conversion surveys.
	keyMap *mapping.Expr
}

// A want is a key, or match values, that an item needs, with its names in the destination's keyIndex.
type want struct {
	key  coord.WantedKey
	keys *keyIndex
	// slot hashes the name.
	name, normalizedName string
	slot                 item.Hash
	// namesake is the id of an item whose identity reads as the key, where the census would note that it has the key.
	namesake item.Hash
	// tracked is the item that tracking has under the name, and similar the one under the normalized name.
	tracked, similar holder
}

// add copies a candidate into the chunk, and checks the chunk once it is full.
func (k *keyChecker) add(ctx context.Context, c *candidate) error {
	k.chunk = append(k.chunk, *c)
	k.chunkBytes += c.entry.Size()
	k.added++
	if len(k.chunk) >= coord.KeysPerCall || k.chunkBytes >= maxChunkBytes {
		return k.flush(ctx)
	}
	return nil
}

// flush checks the chunk, and passes its items on in order.
func (k *keyChecker) flush(ctx context.Context) error {
	if len(k.chunk) == 0 {
		return nil
	}
	if err := runSteps(ctx, k.prepare, k.checkFirstRecords); err != nil {
		return err
	}
	if err := k.holders.loadForeign(ctx); err != nil {
		return err
	}
	for _, dest := range k.destinations {
		if err := k.findWants(ctx, dest); err != nil {
			return err
		}
	}
	for i := range k.chunk {
		if err := k.route(ctx, &k.chunk[i]); err != nil {
			return err
		}
	}
	clear(k.chunk)
	k.chunk, k.chunkBytes = k.chunk[:0], 0
	return nil
}

func (k *keyChecker) prepare(ctx context.Context) error {
	for _, t := range k.m.Targets[len(k.destinations):] {
		conversion, err := t.Conversion(ctx)
		if err != nil {
			return err
		}
		keyMap := t.Def.Map.Only(slices.Concat(t.Def.Match, t.Traits.Key, conversion.Surveyed()))
		k.destinations = append(k.destinations, keyedDestination{t, k.holders.at[t.Name], conversion, keyMap})
	}
	return nil
}

// findWants adds to each candidate the keys that it needs at one destination, or a failure.
func (k *keyChecker) findWants(ctx context.Context, dest keyedDestination) error {
	records, err := k.mapKeyFields(ctx, dest)
	if err != nil {
		return err
	}
	var values [keyKinds][]item.Object
	var wanters [keyKinds][]*candidate
	values[byKey], wanters[byKey] = make([]item.Object, 0, len(records)), make([]*candidate, 0, len(records))
	for i := range k.chunk {
		c := &k.chunk[i]
		if c.entry.Error != nil || records[i] == nil {
			continue
		}
		record, failure := dest.conversion.Convert(records[i], c.typed())
		if failure != nil {
			c.entry.Error = dest.target.WrapFailure(failure)
			continue
		}
		var found [keyKinds]item.Object
		found[byKey], found[byMatch], c.entry.Error = dest.target.Locate(record)
		for kind, fields := range found {
			if fields != nil {
				values[kind] = append(values[kind], fields)
				wanters[kind] = append(wanters[kind], c)
			}
		}
	}
	for kind := range keyKinds {
		names, err := dest.target.Canonical(ctx, values[kind])
		if err != nil {
			return err
		}
		for i, name := range names {
			c := wanters[kind][i]
			switch {
			case name.Failure != nil:
				c.entry.Error = name.Failure
			case dest.target.Def.Existing != definition.Keep:
				c.wants = append(c.wants, k.newWant(c, dest.keys, kind, values[kind][i], name.Text))
			case len(c.shares) == 0 || c.shares[len(c.shares)-1].keys != dest.keys:
				// A record that has a key is not looked for by its match.
				w := k.newWant(c, dest.keys, kind, values[kind][i], name.Text)
				w.key.Unused = false
				c.shares = append(c.shares, share{want: w})
			}
		}
	}
	return nil
}

// mapKeyFields gives one partial record for each candidate that has not failed, and shows them to the conversion.
func (k *keyChecker) mapKeyFields(ctx context.Context, dest keyedDestination) ([]item.Object, error) {
	records := make([]item.Object, len(k.chunk))
	guesses := false
	for i := range k.chunk {
		c := &k.chunk[i]
		if c.entry.Error != nil {
			continue
		}
		record, err := mapKnownFields(k.m.Def, dest.target, dest.keyMap, c)
		if err != nil {
			c.entry.Error = dest.target.MapFailure(err)
			continue
		}
		records[i] = record
		if dest.conversion.Survey(record, c.typed()) {
			guesses = true
		}
	}
	if guesses {
		return records, k.surveySource(ctx)
	}
	return records, nil
}

func (k *keyChecker) newWant(c *candidate, keys *keyIndex, kind int, values item.Object, canonical string) want {
	w := want{
		key:  coord.WantedKey{Target: keys.target, Match: kind == byMatch, Values: values},
		keys: keys, name: keys.name(kind, canonical), normalizedName: keys.normalizedName(kind, values),
	}
	w.slot = item.HashText(w.name)
	if keys.census != nil && kind == byKey && item.IsToken(canonical) {
		w.namesake = item.HashText(canonical)
	}
	if kind == byMatch {
		hasKey := slices.ContainsFunc(c.wants, func(other want) bool { return other.keys == keys })
		// Under --force, a record that is gone is looked for by its match again.
		w.key.Unused = hasKey || k.census.known.Get(c.id).is(complete) && !k.force
	}
	return w
}

// route queues an item with all its keys or with a failure, or makes it a contender or a sharer.
func (k *keyChecker) route(ctx context.Context, c *candidate) error {
	if c.entry.Error != nil {
		return k.queue(ctx, c)
	}
	if err := k.leader.AddTracking(ctx, &c.entry); err != nil {
		return err
	}
	if err := k.markShared(&c.entry); err != nil {
		return err
	}
	if err := k.holders.lookUp(ctx, c); err != nil {
		return err
	}
	waits, err := k.lookUpShares(ctx, c)
	if err != nil {
		return err
	}
	if c.onlyIfMoved && holdsAll(c.id, c.wants) && !slices.ContainsFunc(c.shares, func(s share) bool { return !s.has }) {
		// Others can refer to it as it is.
		reserve(c.id, c.wants)
		return nil
	}
	if k.force || !k.census.known.Get(c.id).is(complete) {
		k.creates = true
	}
	failure, contended := k.holders.findObstacle(c.id, c.wants)
	if failure == nil && contended != nil && k.noWait {
		failure = contended.collision(", or run without --no-wait if that item moves or the server tells the two apart")
	}
	c.entry.Error = cmp.Or(c.entry.Error, failure)
	switch {
	case c.entry.Error != nil:
		return k.queue(ctx, c)
	case !c.place.admit(waits || contended != nil):
		return nil
	case contended != nil:
		return k.contenders.add(c)
	}
	reserve(c.id, c.wants)
	if waits {
		return k.sharers.add(c.entry, c.id, c.shares)
	}
	for i := range c.shares {
		s := &c.shares[i]
		// The claim of another item is that of one before it in its line.
		by := k.sharers.claims.Get(s.scope()).by
		k.sharers.grant(&c.entry, c.id, s, k.sharers.onlyLinks(s) || by != nobody && by != holderOf(c.id))
	}
	return k.queue(ctx, c)
}

// queue passes an entry to the leader, or to the wave that has taken it from its line.
func (k *keyChecker) queue(ctx context.Context, c *candidate) error {
	if c.place == nil {
		return k.leader.Add(ctx, c.entry)
	}
	if c.place.admit(false) {
		c.place.line.entries = append(c.place.line.entries, c.entry)
	}
	return nil
}

// collision is the failure of an item whose key another item keeps.
func (w *want) collision(moreRemedy string) *item.Failure {
	if w.key.Match {
		return item.Fail(item.Collision, "%s: another item has the `match` values %s; check `match`, or set `existing: keep` if they are to share a record%s",
			w.key.Target.Name, item.Preview(w.key.Values), moreRemedy)
	}
	return item.Fail(item.Collision, "%s: another item holds the key %s; check the key fields in `map`%s", w.key.Target.Name, item.Preview(w.key.Values), moreRemedy)
}
