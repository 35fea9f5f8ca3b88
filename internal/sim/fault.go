package sim

import (
	"fmt"
	"strings"
	"sync"
)

// A fault is what goes wrong at one point. It is also the name of the option that asks for it.
type fault string

const (
	none fault = ""
	// fail keeps a request from landing, and lose keeps its reply from coming back.
	fail fault = "fail"
	lose fault = "lose"
	// die kills the process once the request has landed, and interrupt sends it a Ctrl-C.
	die       fault = "die"
	interrupt fault = "interrupt"
	// stop is an error from the destination that stops the run.
	stop fault = "stop"
	// pause is `jetferry pause` once the request has landed, and `resume` a moment later.
	pause fault = "pause"
)

// A pointKind is one of the two kinds of fault point, each counted from 1 over all processes of a command.
type pointKind string

const (
	commits pointKind = "commit"
	calls   pointKind = "call"
)

// faults are those of one command, given as `die=commit:3`, `lose=call:2` or `outage=4-60`.
type faults struct {
	step Step

	mu     sync.Mutex
	passed map[pointKind]int
	// injected says that a fault or an outage has hit a request.
	injected bool
}

func newFaults(step Step) *faults { return &faults{step: step, passed: map[pointKind]int{}} }

// next counts a fault point, and gives the fault that the step puts there.
func (f *faults) next(kind pointKind) fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.passed[kind]++
	point := fmt.Sprint(kind, ":", f.passed[kind])
	for _, candidate := range []fault{fail, lose, die, interrupt, stop, pause} {
		if f.step.value(string(candidate)) == point {
			f.injected = true
			return candidate
		}
	}
	return none
}

// applyOutage gives the kind of 404 that the latest call gets, or "" if that call is not in an outage.
func (f *faults) applyOutage() (absence string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	span, asked := f.step.lookup("outage")
	first, last, _ := strings.Cut(span, "-")
	call := f.passed[calls]
	ended := last != "" && call > atoi(last)
	if !asked || call < atoi(first) || ended {
		return ""
	}
	f.injected = true
	if f.step.has("gateway") {
		return gatewayAbsence
	}
	return ownAbsence
}

func (f *faults) anyInjected() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.injected
}
