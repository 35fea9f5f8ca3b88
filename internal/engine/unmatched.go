package engine

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// An UnmatchedError says that an argument names nothing. The command has done all else that it was asked to.
type UnmatchedError struct{ error }

// unmatched lists what every migration of a command has looked for in vain.
func unmatched(results []Result) []string {
	if len(results) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(results[0].Unmatched), func(name string) bool {
		return slices.ContainsFunc(results, func(r Result) bool { return !slices.Contains(r.Unmatched, name) })
	})
}

func checkIdentities(results []Result) error {
	if ids := unmatched(results); len(ids) > 0 {
		return UnmatchedError{fmt.Errorf("the source has no item with the identity %s", strings.Join(ids, " or "))}
	}
	return nil
}

// checkSubjects lets a pattern match nothing where nothing has failed, so that a script may replay after every run.
func checkSubjects(results []Result) error {
	subjects := unmatched(results)
	if len(subjects) == 0 {
		return nil
	}
	namesItem := func(subject string) bool { return !strings.ContainsAny(subject, "*>") }
	if !slices.ContainsFunc(subjects, namesItem) && !slices.ContainsFunc(results, func(r Result) bool { return r.States.Failed > 0 }) {
		slog.Warn("--subject matches no failure, since none is left", "subject", strings.Join(subjects, " "))
		return nil
	}
	return UnmatchedError{fmt.Errorf("--subject %s matches no failure; `jetferry items NAME --only failed --json` gives the subjects", strings.Join(subjects, " or "))}
}
