package engine

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/dryrun"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/secret"
)

// NewPlan builds an engine that changes nothing, for one Run, Replay or Rollback. The command
// takes its real code path on a fork of tracking, against destinations that only
// remember their writes. Each result has a Plan, with the first show changes.
func NewPlan(config Config, file *definition.File, show int) *Engine {
	e := New(config, file)
	e.plan = &plan{overlay: dryrun.NewOverlay(show), show: show, nulls: map[*definition.Destination]*mapping.NullTally{}}
	for _, def := range file.Migrations {
		for _, d := range def.Destinations {
			e.plan.nulls[d] = &mapping.NullTally{}
		}
	}
	return e
}

// RemoveAbandonedPlans removes the scratch copies that killed processes have left.
func RemoveAbandonedPlans() { broker.RemoveAbandoned(os.TempDir(), broker.ScratchPrefix) }

// A Plan is what a dry run found for one migration, beyond its counts.
type Plan struct {
	Changes []dryrun.Change
	Nulls   []NullField
	// Unchecked says, for each destination, what a plan cannot know.
	Unchecked []string
}

// A NullField is a field of a destination's records where the mapping put a null into a string.
type NullField struct {
	Destination string `json:"destination"`
	mapping.NullField
}

// plan is the state of an engine that changes nothing.
type plan struct {
	overlay *dryrun.Overlay
	show    int
	nulls   map[*definition.Destination]*mapping.NullTally
	// dir holds what the plan adds to the real tracking, which origin reads. origin is nil if there is none.
	dir    string
	origin *coord.Node
	// uncreated has the destinations whose table the run would create first.
	uncreated map[*definition.Destination]bool
	// prunes says that the command is a run with Prune.
	prunes bool
}

func (p *plan) close() {
	p.overlay.Close()
	if p.origin != nil {
		p.origin.Close()
	}
	if p.dir != "" {
		_ = os.RemoveAll(p.dir)
	}
}

// joinScratch is Join for a plan, which gets an embedded server of its own.
func (e *Engine) joinScratch(ctx context.Context) (*coord.Node, error) {
	p, simulation := e.plan, e.config.Simulation
	scratch := simulation.Scratch
	if scratch == nil {
		dir, err := os.MkdirTemp("", broker.ScratchPrefix)
		if err != nil {
			return nil, err
		}
		p.dir = dir
		scratch = &broker.Options{StateDir: dir, Scratch: true, Name: e.config.NATS.Name, Namespace: e.config.NATS.Namespace}
	}
	node, err := coord.Join(ctx, *scratch, e.config.Version, e.config.Lease)
	if err != nil {
		return nil, err
	}
	// The changes that are shown must be the first ones, so batches go one at a time.
	node.InOrder, node.Nulls, node.Uncreated = p.show > 0, p.nulls, p.uncreated
	node.Wrap = func(def *definition.Destination, dest connector.Destination) connector.Destination {
		if simulation.Destination != nil {
			dest = simulation.Destination(def, dest)
		}
		return p.overlay.Wrap(def, dest)
	}
	e.node = node
	return node, nil
}

// forkTracking has the scratch server go on from all real tracking that a run of these migrations may read.
func (e *Engine) forkTracking(ctx context.Context, planned []*coord.Migration) (err error) {
	e.plan.origin, err = e.joinReadOnly(ctx)
	if err != nil {
		return err
	}
	return eachTracked(ctx, e.plan.origin, e.file.Migrations, func(original *coord.Migration) error {
		run, err := original.Store.Run(ctx)
		if err != nil || !slices.ContainsFunc(planned, func(m *coord.Migration) bool { return m.ReadsTrackingOf(original.Def, run.State) }) {
			return err
		}
		scratch, err := e.node.Open(ctx, original.Def)
		if err != nil {
			return err
		}
		return scratch.Fork(ctx, original)
	})
}

func (p *plan) findings(m *coord.Migration, kind kv.Kind) *Plan {
	found := &Plan{Changes: p.overlay.Changes(m.Name)}
	// A mapping may take secrets from vars.
	for i, c := range found.Changes {
		found.Changes[i].Record = redactJSON(c.Record)
		for j, field := range c.Diff {
			c.Diff[j].From, c.Diff[j].To = redactJSON(field.From), redactJSON(field.To)
		}
	}
	for _, t := range m.Targets {
		for _, field := range p.nulls[t.Def].Fields() {
			found.Nulls = append(found.Nulls, NullField{t.Name, field})
		}
		found.Unchecked = append(found.Unchecked, t.Name+": "+p.unchecked(t, kind))
	}
	return found
}

// unchecked says what a plan cannot know of a destination.
func (p *plan) unchecked(t *coord.Target, kind kv.Kind) string {
	unplanned := t.Def.Info.Unplanned
	what := unplanned.Run
	if kind == kv.Rollback {
		what = unplanned.Rollback
	}
	if p.uncreated[t.Def] {
		what = "whether the records fit the table, which is yet to be created"
	}
	what = cmp.Or(what, "whether the requests are accepted")
	if t.Def.Owned {
		what += ", and what is there now, since `owned` reads nothing"
	}
	if deletes := kind == kv.Rollback || p.prunes; deletes && unplanned.Deletes != "" {
		what += ", and " + unplanned.Deletes
	}
	return what
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// redactJSON changes only strings, so that the result is JSON too.
func redactJSON(value jsontext.Value) jsontext.Value {
	return jsonString.ReplaceAllFunc(value, func(quoted []byte) []byte {
		text, _ := jsontext.AppendUnquote(nil, quoted)
		quoted, _ = jsontext.AppendQuote(nil, secret.Redact(string(text)))
		return quoted
	})
}
