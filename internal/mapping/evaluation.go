package mapping

import (
	"context"
	"errors"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/regex"
)

const (
	timeLimit = 5 * time.Second
	// memoryLimit bounds an evaluation, and item.MaxSize each value in it. Both are raised for a large input.
	memoryLimit = 128 << 20

	// The limits are checked every checkEvery instructions. If those took longer than slowInterval,
	// they are checked at each of the next slowChecks instructions.
	checkEvery   = 48
	slowInterval = 200 * time.Microsecond
	slowChecks   = 1000
	// A value of largeBytes causes a check at once.
	largeBytes = 64 << 10
)

var (
	errTooSlow  = errors.New("jq ran longer than the limit of 5s")
	errTooLarge = errors.New("jq made a value larger than the limit of 64 MiB; look for a loop or a recursion that does not end")
	errTooDeep  = errors.New("jq made a value nested deeper than the limit of 10,000 levels")
	errMemory   = errors.New("jq needs more memory than the limit of 128 MiB; look for a loop or a recursion that does not end")

	limitErrors = []error{errTooSlow, errTooLarge, errTooDeep, errMemory, regex.ErrTooSlow}
)

// An evaluation is one run of an expression, and keeps it within its limits. It is also the context of that run:
// gojq calls Done before each instruction, which is the only place where it can be stopped.
type evaluation struct {
	context.Context
	input    any
	refs     Refs
	keyForms map[string]func(key any) any
	// limitDivisor lowers the limits on time and size.
	limitDivisor int
	// nulls, if set, collects the source text of each part of a string that was null.
	nulls *[]string

	// err ends the evaluation. `try` cannot catch it.
	err error
	// untilCheck counts the instructions until the next check, and slowChecksLeft the checks that come at every one.
	untilCheck, slowChecksLeft int
	// started and checked are times since programStart. They are 0 until the first check, so a short evaluation never reads the clock.
	started, checked time.Duration
	heap             heapWatch
	knownInputSize   int
}

var (
	programStart  = time.Now()
	closedChannel = func() chan struct{} { c := make(chan struct{}); close(c); return c }()
)

func (e *evaluation) Err() error { return e.err }

func (e *evaluation) Done() <-chan struct{} {
	e.untilCheck--
	if e.untilCheck > 0 || e.Check() == nil {
		return nil
	}
	return closedChannel
}

// Check gives an error once the evaluation has passed a limit.
func (e *evaluation) Check() error {
	if e.err != nil {
		return e.err
	}
	now := time.Since(programStart)
	if e.started == 0 {
		e.started, e.checked, e.heap.lastCheck = now, now, now
	}
	// Slow instructions handle large values, and a few of them can fill the memory.
	if now-e.checked > slowInterval {
		e.slowChecksLeft = slowChecks
	}
	e.checked, e.untilCheck = now, checkEvery
	if e.slowChecksLeft > 0 {
		e.slowChecksLeft--
		e.untilCheck = 1
	}
	if now-e.started > timeLimit/time.Duration(e.limitDivisor) {
		return e.stop(errTooSlow)
	}
	if now-e.heap.lastCheck < heapInterval {
		return nil
	}
	fits := e.heap.check(e.allowsMemory)
	// Waiting for other evaluations or for the collector is not jq's time.
	e.heap.lastCheck = time.Since(programStart)
	e.started += e.heap.lastCheck - now
	e.checked = e.heap.lastCheck
	if !fits {
		return e.stop(errMemory)
	}
	return nil
}

func (e *evaluation) stop(err error) error {
	e.err, e.untilCheck = err, 0
	return err
}

// inputSize measures the input when that is first needed, which is only near a limit.
func (e *evaluation) inputSize() int {
	if e.knownInputSize == 0 {
		e.knownInputSize, _ = deepSize(e.input, hugeSize)
	}
	return e.knownInputSize
}

func (e *evaluation) allowsMemory(bytes int) bool {
	return bytes <= memoryLimit || bytes <= memoryLimit+4*e.inputSize()
}

// reserve stops the evaluation unless one instruction may allocate that much.
func (e *evaluation) reserve(bytes int) error {
	if !e.allowsMemory(bytes) {
		return e.stop(errMemory)
	}
	return e.checkIfLarge(bytes)
}

// checkIfLarge checks the limits at once if a large value is being made.
func (e *evaluation) checkIfLarge(bytes int) error {
	if bytes < largeBytes {
		return nil
	}
	return e.Check()
}

// checkSize stops the evaluation if a value of that size is too large.
func (e *evaluation) checkSize(size int) error {
	limit := item.MaxSize / e.limitDivisor
	if size > limit && size > limit+2*e.inputSize() {
		return e.stop(errTooLarge)
	}
	return e.checkIfLarge(size)
}

// checkWhole stops the evaluation if a value, with all that it contains, is too large or too deep.
func (e *evaluation) checkWhole(v any) error {
	if e.started == 0 {
		// An evaluation that has had no check yet was too short to nest anything large.
		return e.checkSize(shallowSize(v))
	}
	limit := item.MaxSize / e.limitDivisor
	size, tooDeep := deepSize(v, limit)
	if size > limit {
		size, tooDeep = deepSize(v, limit+2*e.inputSize())
	}
	if tooDeep {
		return e.stop(errTooDeep)
	}
	return e.checkSize(size)
}
