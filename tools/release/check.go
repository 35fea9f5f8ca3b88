package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/tools/go/packages"
)

// typeCheckedTargets get no archive, since CI has no time to compile them. People still build them with `go install`.
var typeCheckedTargets = []string{"darwin/arm64", "windows/amd64"}

// check compiles and links every release target but this machine's, which the tests build, and type-checks the others.
func check() error {
	bin, err := os.MkdirTemp("", "jetferry-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	for _, target := range allTargets {
		if target == runtime.GOOS+"/"+runtime.GOARCH {
			continue
		}
		// Without optimisation, and with one thread to a package, it takes a third less CPU time.
		if err := compile(target, bin, "-gcflags=all=-N -l -dwarf=false -c=1", "-ldflags=-s -w"); err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		fmt.Println("compiled", target)
	}
	for _, target := range typeCheckedTargets {
		if err := typeCheck(target, programs); err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		fmt.Println("type-checked", target)
	}
	return nil
}

// typeCheck checks packages and all that they import from source, and compiles nothing.
func typeCheck(target, pattern string) error {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedTypes | packages.NeedImports | packages.NeedDeps, Env: environment(target)}, pattern)
	errs := []error{err}
	for p := range packages.Postorder(loaded) {
		for _, err := range p.Errors {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
