package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The test binary plays the program when it is started with RUN_MAIN set.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_MAIN") != "" {
		main()
	}
	m.Run()
}

func TestTheDefinitionRunsAndRollsBack(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"jetferry.yaml", "contacts.vcf"} {
		data, err := os.ReadFile(name)
		if err == nil {
			err = os.WriteFile(dir+"/"+name, data, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range [][2]string{
		{"run", "3 created"},
		{"items contacts --json", "émilie-du-châtelet"},
		{"run", "3 unchanged"},
		{"verify", "3 matching"},
		{"rollback --all", "3 deleted"},
	} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], strings.Fields(step[0])...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "RUN_MAIN=1")
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), step[1]) {
			t.Fatalf("%s: want %q, got %v:\n%s", step[0], step[1], err, out)
		}
	}
}
