package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCommandHasExamples(t *testing.T) {
	for _, program := range []Program{Jetferry, Discoverer, Processor, Rollbacker} {
		root := new(app).root(program)
		assert.Contains(t, root.Example, root.Name())
		for _, cmd := range root.Commands() {
			assert.Contains(t, cmd.Example, cmd.CommandPath(), "add it to examples")
		}
	}
}

func TestExamplesUseFlagsThatExist(t *testing.T) {
	programs := map[string]Program{"jetferry": Jetferry, "discoverer": Discoverer, "processor": Processor, "rollbacker": Rollbacker}
	commandLine := regexp.MustCompile(`(?m)^  (jetferry|discoverer|processor|rollbacker) (.*?)( [#>] .*)?$`)
	for _, text := range examples {
		lines := commandLine.FindAllStringSubmatch(text, -1)
		require.NotEmpty(t, lines, text)
		for _, line := range lines {
			root := new(app).root(programs[line[1]])
			cmd, args, err := root.Find(strings.Fields(line[2]))
			require.NoError(t, err, line[0])
			require.NoError(t, cmd.ParseFlags(args), line[0])
			assert.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()), line[0])
		}
	}
}
