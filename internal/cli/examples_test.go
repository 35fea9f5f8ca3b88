package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryCommandHasExamples(t *testing.T) {
	for _, program := range []Program{Jetferry, Discoverer, Processor, Rollbacker} {
		a := &app{}
		root := program(a)
		a.bind(root)
		a.assist(root)
		assert.Contains(t, root.Example, root.Name())
		for _, cmd := range root.Commands() {
			assert.Contains(t, cmd.Example, cmd.CommandPath(), "add it to examples")
		}
	}
}
