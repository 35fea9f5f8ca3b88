package sim

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// Generate gives the schedule of a seed. With features, it also has some of the traits that generate_features.go draws.
func Generate(seed int, features bool) Schedule {
	return rapid.Custom(func(t *rapid.T) Schedule { return (&generator{T: t, features: features}).schedule() }).Example(seed)
}

type generator struct {
	*rapid.T
	features bool
	steps    Schedule
	// size is the highest id of an item, and commands the number of commands so far.
	size, commands int
	// shared says that others change the destination, and faulty that commands meet faults.
	shared, faulty bool
}

// upTo draws evenly from 1 to n. Rapid's own integers favour small values and the bounds.
func (g *generator) upTo(n int) int {
	bits := 0
	for range 12 {
		bits *= 2
		if rapid.Bool().Draw(g.T, "bit") {
			bits++
		}
	}
	return bits%n + 1
}

func (g *generator) oneIn(n int) bool { return g.upTo(n) == 1 }

// pick draws one of the words of a list. Repeating a word makes it more likely.
func (g *generator) pick(list string) string {
	words := strings.Fields(list)
	return words[g.upTo(len(words))-1]
}

// maybe gives an option one time in n, and otherwise nothing.
func (g *generator) maybe(n int, format string, args ...any) string {
	if !g.oneIn(n) {
		return ""
	}
	return " " + fmt.Sprintf(format, args...)
}

func (g *generator) add(format string, args ...any) {
	step, err := parseStep(strings.Fields(fmt.Sprintf(format, args...)))
	if err != nil {
		g.Fatal(err)
	}
	g.steps = append(g.steps, step)
}

func (g *generator) has(traits ...string) bool { return g.steps[0].has(traits...) }

func (g *generator) schedule() Schedule {
	g.destination()
	if g.features {
		g.addFeatures()
	}
	g.size, g.shared, g.faulty = g.upTo(5), !g.has("owned") && g.oneIn(2), !g.oneIn(4)
	if g.oneIn(40) {
		g.size = 45
	}
	for range g.upTo(4) - 1 {
		if !g.has("owned") {
			g.theirs()
		}
	}
	g.add("items %d", g.size)
	for range g.upTo(3) {
		g.add("item %d %s", g.id(), g.pick("note=x note=y tags=9,2 tags=2,9"))
	}
	g.featureChanges(4)
	g.command("run")
	for range 1 + g.upTo(5) {
		for range g.upTo(4) - 1 {
			g.change()
		}
		g.featureChanges(2)
		g.command(g.pick("run run run run prune prune replay rollback rollback rollback verify verify"))
	}
	// Whatever came before, the destination must come right and then be as it was.
	g.add("accept")
	if !g.oneIn(3) {
		g.add("run --prune")
	}
	g.add("rollback")
	if g.shared {
		g.add("rollback --force")
	}
	return g.steps
}

func (g *generator) destination() {
	kind := g.pick("api api table")
	traits := g.maybe(3, "normalises") + g.maybe(4, "fills") + g.maybe(6, "unique") + g.maybe(2, "batch=%d", g.upTo(3))
	owned := g.oneIn(12)
	switch {
	case g.oneIn(3):
		traits += " assigns" + g.maybe(2, "reuses")
		if !owned {
			traits += g.maybe(2, "matches")
		}
		if kind == "api" {
			traits += g.maybe(6, "untraceable")
		}
	case !owned || kind == "table":
		traits += g.maybe(4, "folds")
	}
	switch {
	case owned:
		traits += " owned"
	case kind == "api":
		traits += g.maybe(8, "ignores=%s", g.pick("name note tags")) + g.maybe(10, "%s", g.pick("keeps trashes")) + g.maybe(3, "conditional")
	default:
		traits += g.maybe(8, "ignores=%s", g.pick("name note tags"))
	}
	g.add("%s%s", kind, traits)
}

// id favours the first item, so that changes often meet in one record.
func (g *generator) id() int {
	if g.oneIn(3) {
		return 1
	}
	return g.upTo(g.size + 1)
}

// key draws a key as the destination stores it.
func (g *generator) key() string {
	if g.has("assigns") {
		return fmt.Sprint(g.id())
	}
	return fmt.Sprint("k", g.id())
}

func (g *generator) theirs() {
	g.add("theirs %s%s%s", g.key(), g.maybe(2, "note"), g.maybe(2, "mail=m%d", g.id()))
}

// change draws something that happens between commands.
func (g *generator) change() {
	kinds := "value value value drop remove remove key swap respell map reject"
	if g.shared {
		kinds += " edit edit edit edit delete delete theirs theirs truncate"
	}
	switch g.pick(kinds) {
	case "value":
		g.add("item %d %s", g.id(), g.pick("name=Ann name=ann name=_Ann_ name=Bob note=x note=y note=null tags=9,2 tags=2,9 tags=5"))
	case "drop":
		g.add("item %d note= tags=", g.id())
	case "remove":
		g.add("remove %d", g.id())
	case "key":
		g.add("item %d %s%d", g.id(), g.pick("key=k key=k key=K mail=m"), g.id())
	case "swap":
		g.add("swap %d %d %s", g.id(), g.id(), g.pick("key mail"))
	case "respell":
		g.add("respell %d", g.id())
	case "map":
		g.add("map%s%s%s%s", g.maybe(3, "no-note"), g.maybe(3, "no-tags"), g.maybe(3, "rename"), g.maybe(3, "shift"))
	case "reject":
		if slices.ContainsFunc(g.steps, func(s Step) bool { return s.Verb == "reject" }) {
			g.add("accept")
		} else {
			g.add("reject %d", g.id())
		}
	case "edit":
		g.add("edit %s %s", g.key(), g.pick("name note tags extra"))
	case "delete":
		g.add("delete %s", g.key())
	case "theirs":
		g.theirs()
	case "truncate":
		g.add("truncate")
	}
}

func (g *generator) command(kind string) {
	var line string
	switch kind {
	case "verify":
		g.add("verify repair")
		return
	case "run":
		line = "run" + g.maybe(5, "--update") + g.maybe(8, "--limit=%d", g.upTo(2)) + g.maybe(8, "--id=%d,%d", g.id(), g.id())
		if g.features {
			line += g.maybe(8, "--failed")
		}
	case "prune":
		line = "run --prune"
	case "replay":
		line = "replay"
	case "rollback":
		line = "rollback" + []string{"", fmt.Sprint(" --id=", g.id()), fmt.Sprint(" --run=", g.commands), fmt.Sprint(" --run=", g.upTo(g.commands))}[g.upTo(4)-1]
	}
	g.commands++
	line += g.maybe(5, "--force") + g.maybe(6, "replica")
	if g.faulty && !g.oneIn(3) {
		line += g.fault()
		if g.features {
			line += g.maybe(6, "pause=call:%d", g.upTo(2*g.size+1))
		}
	} else {
		line += g.maybe(3, "--plan")
	}
	g.add("%s", line)
}

func (g *generator) fault() string {
	call := g.upTo(2*g.size + 1)
	if g.has("awaits", "mirrored") {
		call = g.upTo(4*g.size + 1)
	}
	if g.steps[0].Verb == "api" && !g.has("owned") && g.oneIn(4) {
		// An outage begins before the command, lasts beyond it, or is long.
		spans := fmt.Sprintf("1- 1-%d %[1]d- %[1]d- %[1]d-%d", call, call+40)
		return " outage=" + g.pick(spans) + g.maybe(2, "gateway")
	}
	atCall := fmt.Sprintf(" %s=call:%d", g.pick("fail lose lose die die die stop interrupt"), call)
	atCommit := fmt.Sprintf(" %s=commit:%d", g.pick("fail lose die die die interrupt"), g.upTo(7+2*min(g.size, 5)))
	return []string{atCall, atCall, atCall, atCommit, atCommit, atCall + atCommit}[g.upTo(6)-1]
}
