package coord

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// address shows no query, since any parameter may be a token.
func (t *Target) address() kv.Address {
	shown, _, hasQuery := strings.Cut(t.Traits.Address, "?")
	if hasQuery {
		shown += "?…"
	}
	return kv.Address{Hash: item.HashText(t.Traits.Address), Shown: item.Shorten(shown, 300)}
}

// SharesWith reports whether the named destination of a migration with this state is at t's address.
func (t *Target) SharesWith(state kv.MigrationState, destination string) bool {
	return state.Addresses[destination].Hash == t.address().Hash
}

// CheckBinding refuses a definition whose destinations are not those of the latest run.
func (m *Migration) CheckBinding(state kv.MigrationState) error {
	return m.checkBinding(state, nil, false)
}

// checkBinding refuses a definition that points elsewhere than the one that made the tracking.
// Only the destinations that have a sample, and so records, are bound. With nil samples, all are.
func (m *Migration) checkBinding(state kv.MigrationState, samples map[string]*sample, rebind bool) error {
	for _, name := range slices.Sorted(maps.Keys(state.Addresses)) {
		was, t := state.Addresses[name], m.Target(name)
		switch {
		case rebind || samples != nil && samples[name] == nil:
		case t == nil:
			return Refuse("tracking has records in destination %q, which the definition no longer has. Put it back under that name, "+
				"or add --rebind to go on without it", name)
		case was.Hash != t.address().Hash:
			now := t.address().Shown
			if now == was.Shown {
				now += ", with another value from the environment"
			}
			return Refuse("tracking is for destination %s at %s, but it is now at %s. If that is the same destination at a new address, "+
				"add --rebind. If it is another, use another --namespace or --state, or drop the tracking with `jetferry forget %s`",
				name, was.Shown, now, m.Name)
		}
	}
	return nil
}

// quoted matches a function's version in the part of an expression's Meaning that follows its text.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// checkIdentity refuses an identity that may name items otherwise than the one that made the tracking.
func (m *Migration) checkIdentity(was string, rebind bool) error {
	text, now := m.Def.Identity.String(), m.Def.Identity.Meaning()
	wasNotes, sameText := strings.CutPrefix(was, text)
	notes := strings.TrimPrefix(now, text)
	var cause string
	switch {
	case was == now:
		return nil
	case was == text:
		cause = fmt.Sprintf("the regular expression in the identity `%s` knew only ASCII", text)
	case sameText && quoted.ReplaceAllString(wasNotes, `""`) == quoted.ReplaceAllString(notes, `""`):
		cause = fmt.Sprintf("a function in the identity had another version (`%s`, now `%s`)", was, now)
	default:
		return Refuse("tracking was made with the identity `%s`, which is now `%s`, so no item would be recognised. "+
			"Change it back, or first run `jetferry rollback %s` or `jetferry forget %[3]s`", was, text, m.Name)
	}
	if rebind {
		return nil
	}
	return Refuse("tracking was made when %s, so an item may now get another identity and a second record. "+
		"If `jetferry run --plan --rebind` shows no new orphans, add --rebind; otherwise first run `jetferry rollback %s`", cause, m.Name)
}

// bind checks the definition against the tracking that a scan found, and binds state to it.
func (m *Migration) bind(state *kv.MigrationState, kind kv.Kind, samples map[string]*sample, rebind bool) error {
	if err := m.checkBinding(*state, samples, rebind); err != nil {
		return err
	}
	identity := state.Identity
	if kind == kv.Migrate || kind == kv.Replay {
		if err := m.checkIdentity(identity, rebind); err != nil && len(samples) > 0 {
			return err
		}
		identity = m.Def.Identity.Meaning()
	}
	addresses := map[string]kv.Address{}
	for name := range samples {
		addresses[name] = state.Addresses[name]
	}
	for _, t := range m.Targets {
		address := t.address()
		if was := state.Addresses[t.Name]; was.Hash == address.Hash && !rebind {
			address.Absences = was.Absences
		}
		addresses[t.Name] = address
	}
	state.Bind(identity, addresses)
	return nil
}
