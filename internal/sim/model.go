package sim

import (
	"context"
	"errors"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

var (
	errDead     = errors.New("the process is dead")
	errInjected = errors.New("an injected fault")
)

// A model is one process's connector to the world's store.
type model struct {
	*process
}

// connect puts a model in place of the destination connector.
func (p *process) connect(_ *definition.Destination, unused connector.Destination) connector.Destination {
	_ = unused.Close()
	if p.traits.Verb == "table" {
		return table{model{p}}
	}
	return api{model{p}}
}

func (m model) Traits() connector.Traits {
	return connector.Traits{Key: []string{"key"}, Address: "model", Concurrency: 1, AssignsKeys: m.traits.has("assigns")}
}

// Check implements connector.Checker.
func (m model) Check(context.Context, []item.Object) error { return nil }

func (m model) Close() error { return nil }

// names gives each key or match its text, with the key in the spelling that spell gives.
func names(keys []item.Object, spell func(item.Object) string) []connector.Name {
	list := make([]connector.Name, len(keys))
	for i, key := range keys {
		if key["key"] == nil {
			list[i].Text = brief(key)
		} else {
			list[i].Text = spell(key)
		}
	}
	return list
}

// startRequest waits for the latency of a request, and checks that it may be sent. The latency
// depends on the item, so that batches which start together always interleave in the same way.
func (m model) startRequest(ctx context.Context, id item.Identity) error {
	time.Sleep(100*time.Microsecond + time.Duration(item.HashText(string(id))[0])*100*time.Nanosecond)
	if m.dead() {
		return errDead
	}
	return connector.Permit(ctx)
}
