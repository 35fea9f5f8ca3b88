package cli

import (
	"errors"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/engine"
)

// finishWrites is finish for the commands that validate foreign keys.
func (a *app) finishWrites(results []engine.Result, err error) error {
	broken, found := errors.AsType[coord.BrokenKeys](err)
	if !found || !a.json {
		return a.finish(results, err)
	}
	printJSON(struct {
		Migrations []engine.Result  `json:"migrations"`
		BrokenKeys coord.BrokenKeys `json:"broken_keys"`
	}{results, broken})
	return err
}

// onlyBrokenKeys reports whether a command has finished, and left foreign keys that do not hold.
func onlyBrokenKeys(err error) bool {
	_, only := err.(coord.BrokenKeys) //nolint:errorlint // Joined with another error, it is of a command that has not finished.
	return only
}
