//go:build !unix

package commandsource

import "os/exec"

// ownGroup leaves cmd as it is: without process groups, only the program itself is ended.
func ownGroup(*exec.Cmd) (killRest func()) { return func() {} }
