// Package sim runs the real engine and a NATS server in fake time, against model destinations and
// with injected faults, and checks every command against an oracle. docs/simulator.md describes it.
//
// Start at Play in world.go. command.go calls the engine, oracle.go has the rules, and api.go and table.go the models.
package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Schedule is a destination, `api` or `table`, and then what happens to it.
type Schedule []Step

// A Step is one line of a schedule: a verb, its arguments, and options that are `name` or `name=value`.
type Step struct {
	Verb    string
	Args    []string
	Options []string
}

// A grammar gives the number of a verb's arguments and the names of its options.
type grammar struct {
	args    int
	options string
}

const (
	sharedTraits   = "owned normalises folds fills unique assigns reuses matches ignores batch ordered existing create-only refers mirrored "
	commandOptions = "--force --plan replica fail lose die stop interrupt pause outage gateway exit "
)

var verbs = map[string]grammar{
	"api":   {0, sharedTraits + "keeps trashes untraceable conditional awaits names uploads"},
	"table": {0, sharedTraits},

	"item":    {1, "key name note tags mail group parent secret"},
	"items":   {1, ""},
	"remove":  {1, ""},
	"swap":    {3, ""},
	"respell": {1, ""},
	"bytes":   {1, ""},
	"map":     {0, "no-note no-tags rename shift"},

	"theirs":   {1, "note mail"},
	"edit":     {2, ""},
	"delete":   {1, ""},
	"truncate": {0, ""},
	"reject":   {1, ""},
	"accept":   {0, ""},

	"run":      {0, commandOptions + "--update --prune --limit --id --failed"},
	"replay":   {0, commandOptions},
	"rollback": {0, commandOptions + "--id --run"},
	"verify":   {0, "repair exit"},
}

// Parse reads a schedule. Blank lines and those that start with # are passed over.
func Parse(text string) (Schedule, error) {
	var schedule Schedule
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		step, err := parseStep(words)
		if err != nil {
			return nil, fmt.Errorf("step %q: %w", strings.TrimSpace(line), err)
		}
		if first := len(schedule) == 0; first != (step.Verb == "api" || step.Verb == "table") {
			return nil, fmt.Errorf("step %q: the first step, and only that, must be api or table", step)
		}
		schedule = append(schedule, step)
	}
	return schedule, nil
}

func parseStep(words []string) (Step, error) {
	g, known := verbs[words[0]]
	if !known {
		return Step{}, fmt.Errorf("there is no verb %q", words[0])
	}
	if len(words) <= g.args {
		return Step{}, fmt.Errorf("it needs %d arguments", g.args)
	}
	step := Step{words[0], words[1 : 1+g.args], words[1+g.args:]}
	for _, option := range step.Options {
		if name, _, _ := strings.Cut(option, "="); !slices.Contains(strings.Fields(g.options), name) {
			return Step{}, fmt.Errorf("the option %q is not one of: %s", name, g.options)
		}
	}
	return step, nil
}

func (s Schedule) String() string {
	var text strings.Builder
	for _, step := range s {
		fmt.Fprintln(&text, step)
	}
	return text.String()
}

func (s Step) String() string {
	return strings.Join(slices.Concat([]string{s.Verb}, s.Args, s.Options), " ")
}

func (s Step) lookup(name string) (value string, found bool) {
	for _, option := range s.Options {
		if given, value, _ := strings.Cut(option, "="); given == name {
			return value, true
		}
	}
	return "", false
}

// has reports whether the step has any of the options.
func (s Step) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, found := s.lookup(name)
		return found
	})
}

func (s Step) value(name string) string {
	value, _ := s.lookup(name)
	return value
}

// number is 0 for an option that is not given.
func (s Step) number(name string) int { return atoi(s.value(name)) }

func atoi(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// Shrink leaves out steps and options for as long as the schedule still fails. Unlike rapid's
// shrinking, it works on hand-written schedules too, and needs tens of plays and not thousands.
func Shrink(schedule Schedule, fails func(Schedule) bool) Schedule {
	for shrunk := true; shrunk; {
		shrunk = false
		for i := len(schedule) - 1; i >= 0; i-- {
			for {
				candidates := simpler(schedule, i)
				found := slices.IndexFunc(candidates, fails)
				if found < 0 {
					break
				}
				dropped := len(candidates[found]) < len(schedule)
				schedule, shrunk = candidates[found], true
				if dropped {
					break
				}
			}
		}
	}
	return schedule
}

// simpler lists the schedules that differ from one in a simpler step i, or in having none.
func simpler(schedule Schedule, i int) (candidates []Schedule) {
	replace := func(steps ...Step) {
		candidates = append(candidates, slices.Concat(schedule[:i], steps, schedule[i+1:]))
	}
	step := schedule[i]
	if i > 0 {
		replace()
	}
	for j := range step.Options {
		replace(Step{step.Verb, step.Args, slices.Concat(step.Options[:j], step.Options[j+1:])})
	}
	if step.Verb == "items" && atoi(step.Args[0]) > 1 {
		replace(Step{Verb: "items", Args: []string{strconv.Itoa(atoi(step.Args[0]) / 2)}})
		replace(Step{Verb: "items", Args: []string{strconv.Itoa(atoi(step.Args[0]) - 1)}})
	}
	return candidates
}
