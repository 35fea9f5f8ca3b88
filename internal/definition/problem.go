package definition

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Error is a fault in the definition, or in how a command names its parts.
type Error struct {
	Message string
	// Problems are the lines of Message, where it is about places in a file.
	Problems []Problem
}

func (e *Error) Error() string { return e.Message }

// A Problem is one fault, with its remedy. Line is 0 if it concerns the whole file.
type Problem struct {
	File    string
	Line    int
	Message string
}

func (p Problem) String() string {
	if p.Line == 0 {
		return fmt.Sprintf("%s: %s", p.File, p.Message)
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// locate makes one Error of errors, in the order of their lines.
func locate(path string, errs ...error) error {
	problems := collect(nil, path, errs)
	if problems == nil {
		return nil
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	problems = slices.Compact(problems)
	lines := make([]string, len(problems))
	for i, p := range problems {
		lines[i] = p.String()
	}
	return &Error{strings.Join(lines, "\n"), problems}
}

func collect(problems []Problem, path string, errs []error) []Problem {
	for _, err := range errs {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			problems = collect(problems, path, joined.Unwrap())
		} else if at, ok := errors.AsType[*lineError](err); ok {
			problems = append(problems, Problem{path, at.line, at.message})
		} else if err != nil {
			problems = append(problems, Problem{File: path, Message: err.Error()})
		}
	}
	return problems
}
