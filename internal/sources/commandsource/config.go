package commandsource

import (
	"reflect"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/template"
)

// Config reads JSON Lines from a program.
type Config struct {
	Run    []string `yaml:"run" required:"the program and its arguments, as a list" doc:"The program and its arguments. It runs in the definition's folder, with no shell."`
	Singer string   `yaml:"singer" doc:"Takes the RECORD messages of this stream of a Singer tap as the items."`
	formats.Decoding
}

func (c *Config) Check() error {
	if len(c.Run) == 0 || c.Run[0] == "" {
		return connector.BadSetting("run", "names no program; write a list such as [./export.py, --all]")
	}
	if c.Singer != "" && !c.printsLines() {
		return connector.BadSetting("singer", "reads JSON Lines, so it takes no other format or its settings")
	}
	return c.Decoding.Check()
}

// printsLines reports whether the output is JSON Lines, as it is by default.
func (c *Config) printsLines() bool {
	others := c.Decoding
	others.Format, others.Encoding = "", charset.Encoding{}
	return (c.Format == "" || c.Format == formats.JSONLines) && reflect.ValueOf(others).IsZero()
}

// Doc implements connector.Documented.
func (*Config) Doc() string { return "Reads the JSON Lines that a program prints." }

// Describe implements connector.SourceDescriber.
func (c *Config) Describe(connector.Role, string) (connector.SourceInfo, error) {
	info := connector.SourceInfo{Address: c.Run, ReadOnce: true, JSONValues: true}
	// The program's own name is never filled in.
	for i := 1; i < len(c.Run); i++ {
		info.Placeholders = template.Parse(c.Run[i]).Fields(info.Placeholders...)
	}
	return info, nil
}
