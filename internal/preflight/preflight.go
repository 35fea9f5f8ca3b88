// Package preflight tries a definition's connections and its first items, and changes nothing.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/definition"
)

// A Status is how one check ended.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Warning is about some items, or about what could not be tried.
	Warning Status = "warning"
	// Invalid is a fault in the definition.
	Invalid Status = "invalid"
	// Failed is a connection that does not work.
	Failed Status = "failed"
)

// A Finding is the result of one check.
type Finding struct {
	Status Status `json:"status"`
	// Subject is definition, nats, or a path of settings such as authors.source.
	Subject string `json:"subject"`
	File    string `json:"file,omitzero"`
	Line    int    `json:"line,omitzero"`
	Message string `json:"message"`
}

func found(status Status, subject, format string, args ...any) Finding {
	return Finding{Status: status, Subject: subject, Message: fmt.Sprintf(format, args...)}
}

// Definition gives a finding for each problem in errors of package definition, each once.
func Definition(errs ...error) (findings []Finding) {
	for _, err := range errs {
		var problems []definition.Problem
		if located, ok := errors.AsType[*definition.Error](err); ok && located.Problems != nil {
			problems = located.Problems
		} else if err != nil {
			problems = []definition.Problem{{Message: err.Error()}}
		}
		for _, p := range problems {
			if f := (Finding{Invalid, "definition", p.File, p.Line, p.Message}); !slices.Contains(findings, f) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// Options bound the checks.
type Options struct {
	// Rows is how many rows of each migration are read.
	Rows int
	// Timeout is the limit for each connection.
	Timeout time.Duration
	// Follow says that the sources are to be followed.
	Follow bool
	// Uncreated has the destinations whose table a run would create first. The engine sets it.
	Uncreated map[*definition.Destination]bool
}

// try runs a check with the time limit. An error gives a Failed finding, which names the limit if that is what ended it.
func (o Options) try(ctx context.Context, subject string, check func(context.Context) (Finding, error)) Finding {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	finding, err := check(ctx)
	switch {
	case err == nil:
		return finding
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return found(Failed, subject, "no result within %s (%v); if it is only slow, raise --timeout", o.Timeout, err)
	}
	return found(Failed, subject, "%v", err)
}
