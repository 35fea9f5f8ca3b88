package coord

import (
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A Decision is what a contender does next. Each is worse than the one before.
type Decision int

// The decisions.
const (
	// Proceed says that all its keys are free.
	Proceed Decision = iota
	// Wait says that other contenders must move first.
	Wait
	// Stall says that a holder that is no contender may yet move.
	Stall
	// Collide says that it cannot have its keys.
	Collide
)

// A Forecast is what may become of a holder that is no contender.
type Forecast int

// The forecasts. A contender waits for a holder that moves soon, and is blocked by one that moves later.
const (
	Stays Forecast = iota
	MovesSoon
	MovesLater
)

// A Contender is an item that wants keys which other items may hold. Contenders that hold each other's
// keys vacate first: they give up their old records, but only if they can then have what they want.
type Contender struct {
	Identity item.Identity
	Wants    []*WantedKey

	Decision Decision
	// Failure says why it collides. The caller may set one beforehand, which is then kept.
	Failure *item.Failure
	// Vacate says that it must now give up its old records, and Vacated that it was told so before.
	Vacate, Vacated bool

	// successors lists the contenders that want its old keys.
	successors []successor
	// cause is the failure that began the chain of collisions that it is in.
	cause *item.Failure
	// probes says that others wait for its write, to see whether the server takes their keys for the same.
	probes bool
	// proceeded says that it has got its keys.
	proceeded bool
}

// MayReinstate reports whether it has vacated keys that no other contender has gone on to take.
func (c *Contender) MayReinstate() bool {
	return c.Vacated && !slices.ContainsFunc(c.successors, func(s successor) bool { return s.contender.proceeded })
}

type successor struct {
	contender *Contender
	want      *WantedKey
}

// A round is one call of ResolveContention.
type round struct {
	leader *Leader
	m      *Migration
	// remedy ends the message of a collision.
	remedy     string
	byIdentity map[item.Identity]*Contender
	// first gives the first contender to want each key.
	first map[spelling]*Contender
	// inTheWay lists, for each contender, those that cannot go on until it vacates.
	inTheWay map[*Contender][]*Contender
	forecast func(item.Identity) Forecast
}

// ResolveContention decides from present tracking what each contender does next, so all batches must be settled.
// The caller queues those that are ready, ends the pass, and calls again with those that are left. One that must
// vacate is in both lists. forecast is asked about each holder of a wanted key that is no contender.
func (l *Leader) ResolveContention(ctx context.Context, contenders []*Contender, forecast func(item.Identity) Forecast) (ready, left []*Contender, _ error) {
	r := round{
		leader: l, m: l.Migration, forecast: forecast, remedy: "; check the key fields in `map`, or add --prune if the source no longer has that item",
		byIdentity: map[item.Identity]*Contender{}, first: map[spelling]*Contender{}, inTheWay: map[*Contender][]*Contender{},
	}
	if l.Run.Kind == kv.Rollback {
		r.remedy = "; first roll back the run that gave it that key"
	}
	if err := r.decideAll(ctx, contenders); err != nil {
		return nil, nil, err
	}
	for _, c := range contenders {
		decided := c.Decision == Proceed || c.Decision == Collide
		if decided || c.Vacate {
			ready = append(ready, c)
		}
		if !decided {
			left = append(left, c)
		}
	}
	return ready, left, nil
}

func (r round) decideAll(ctx context.Context, contenders []*Contender) error {
	for _, c := range contenders {
		c.Vacated = c.Vacated || c.Vacate
		c.Decision, c.Vacate, c.probes = Proceed, false, false
		r.byIdentity[c.Identity] = c
	}
	if err := r.m.findHoldersFor(ctx, contenders); err != nil {
		return err
	}
	for _, c := range contenders {
		r.decide(c)
	}
	propagateDecisions(contenders)

	progress := false
	for _, c := range contenders {
		c.proceeded = c.Decision == Proceed
		c.Vacate = c.Decision == Wait && slices.ContainsFunc(r.inTheWay[c], func(other *Contender) bool { return other.Decision == Wait })
		progress = progress || c.Vacate || c.Decision != Wait
	}
	if progress {
		return nil
	}
	return r.breakDeadlock(ctx, contenders)
}

func (r round) decide(c *Contender) {
	if c.Failure != nil {
		c.Decision = Collide
		return
	}
	for _, w := range c.Wants {
		own := false
		for _, holder := range w.Holders {
			if r.m.isItem(holder, c) {
				own = true
			} else {
				r.considerHolder(c, w, holder)
			}
		}
		if !own && c.Decision != Collide {
			r.reserve(c, w)
		}
	}
}

func (r round) considerHolder(c *Contender, w *WantedKey, holder KeyHolder) {
	other := r.byIdentity[holder.Identity]
	switch {
	case holder.Unproven && (other == nil || holder.Migration != r.m.Name):
		// It may not be the same key, so it matters only for the order among contenders.
	case holder.ReadFailure != nil:
		c.collide(holder.ReadFailure)
	case holder.Migration != r.m.Name:
		c.collide(w.HeldByMigration(holder.Migration))
	case other == nil && r.forecast(holder.Identity) == MovesSoon:
		c.Decision = max(c.Decision, Stall)
	case other == nil:
		failure := w.heldBy(holder.Identity, r.remedy)
		if holder.Error != nil {
			failure = w.heldBy(holder.Identity, ", and has failed: "+holder.Error.Message)
		}
		failure.Blocked = r.forecast(holder.Identity) == MovesLater || holder.Error != nil && holder.Error.Blocked
		c.collide(failure)
	case other.wants(w):
		c.collide(w.heldBy(holder.Identity, r.remedy))
	case !w.Match && other.Vacated && holder.Error != nil:
		c.collide(w.heldBy(holder.Identity, ", and cannot give it up: "+holder.Error.Message))
	case !w.Match && other.Vacated:
		c.collide(w.heldBy(holder.Identity, ", and cannot give it up"))
	default:
		other.successors = append(other.successors, successor{c, w})
		// Records that are found by their keys can swap match values in place.
		if !w.Unused {
			c.Decision = max(c.Decision, Wait)
		}
		if !w.Match {
			r.inTheWay[other] = append(r.inTheWay[other], c)
		}
	}
}

// reserve gives a key to the first contender that wants it.
func (r round) reserve(c *Contender, w *WantedKey) {
	if first := r.first[w.exact()]; first != nil {
		c.collide(w.heldBy(first.Identity, r.remedy))
		return
	}
	r.first[w.exact()] = c
	if !w.mayBeNormalized() || c.Decision != Proceed {
		return
	}
	// Whether the server tells two spellings apart shows only once one of them is written.
	if first := r.first[w.normalized()]; first != nil {
		c.Decision, first.probes = Wait, true
		return
	}
	r.first[w.normalized()] = c
}

// propagateDecisions lets no contender go on before those whose old keys it takes. One that has vacated
// and then collides can therefore have its records back.
func propagateDecisions(contenders []*Contender) {
	for queue := slices.Clone(contenders); len(queue) > 0; queue = queue[1:] {
		c := queue[0]
		for _, s := range c.successors {
			next := s.contender
			if next.Decision >= c.Decision || next.probes && c.Decision == Wait {
				continue
			}
			next.Decision = c.Decision
			queue = append(queue, next)
			if c.Decision == Collide {
				next.cause = cmp.Or(c.cause, c.Failure)
				next.Failure = s.want.heldBy(c.Identity, ", and cannot move: "+next.cause.Message)
				next.Failure.Blocked = c.Failure.Blocked
			}
		}
	}
}

func (c *Contender) wants(w *WantedKey) bool {
	return slices.ContainsFunc(c.Wants, func(own *WantedKey) bool { return own.exact() == w.exact() })
}

func (c *Contender) collide(failure *item.Failure) {
	c.Decision, c.Failure = Collide, cmp.Or(c.Failure, failure)
}

// breakDeadlock lets some contenders go on where all wait for each other's match values. Those whose records
// are there go first, since they are found by their keys. If none is there, none can adopt another's.
func (r round) breakDeadlock(ctx context.Context, contenders []*Contender) error {
	var present, absent []*Contender
	for _, c := range contenders {
		if slices.ContainsFunc(c.Wants, func(w *WantedKey) bool { return !w.Match && r.m.heldByOther(w, c) }) {
			continue
		}
		switch there, err := r.leader.hasAllRecords(ctx, c.Identity); {
		case err != nil:
			return err
		case there:
			present = append(present, c)
		default:
			absent = append(absent, c)
		}
	}
	free := present
	if len(absent) == len(contenders) {
		free = absent
	}
	for _, c := range free {
		c.Decision = Proceed
	}
	if free == nil {
		for _, c := range contenders {
			c.collide(item.Fail(item.Collision, "it and other items each hold values of `match` that another needs; change one of them first"))
		}
	}
	return nil
}

// hasAllRecords reports whether an item has records, and each destination with `match` still has its own.
func (l *Leader) hasAllRecords(ctx context.Context, id item.Identity) (bool, error) {
	entry, err := l.Entry(ctx, id.Token())
	if entry == nil {
		return false, err
	}
	tracked, err := entry.Skim()
	if err != nil {
		return false, err
	}
	for _, r := range tracked.Held() {
		t := l.Migration.Target(r.Destination)
		if t == nil || len(t.Def.Match) == 0 {
			continue
		}
		if r.Create != nil {
			return false, nil
		}
		results, err := t.ReadTracked(ctx, []*tracking.Record{r})
		if err != nil || results[0].Done && results[0].Record == nil {
			return false, err
		}
	}
	return len(tracked.Held()) > 0, nil
}
