package definition

// CommandSource reads JSON Lines from a program.
type CommandSource struct {
	Run    []string `yaml:"run" required:"the program and its arguments, as a list"`
	Singer string   `yaml:"singer"`
}
