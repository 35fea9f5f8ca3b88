package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualQuotesThisExample(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	example := read("jetferry.yaml")
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		example += read(path)
	}
	blocks := regexp.MustCompile("(?s)```(?:go|yaml)\n(.*?)```").FindAllStringSubmatch(read("../../docs/extending.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("docs/extending.md has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(example, block[1]) {
			t.Errorf("docs/extending.md has code that this example lacks:\n%s", block[1])
		}
	}
}
