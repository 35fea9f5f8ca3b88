package definition

// CommandSource reads JSON Lines from a program.
type CommandSource struct {
	Run    []string `yaml:"run" required:"the program and its arguments, as a list"`
	Singer string   `yaml:"singer"`
}

func (c *CommandSource) check() error {
	if len(c.Run) == 0 || c.Run[0] == "" {
		return badKey("run", "names no program; write a list such as [./export.py, --all]")
	}
	return nil
}
