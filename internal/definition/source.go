package definition

import (
	"reflect"
	"slices"

	"github.com/jetferry/jetferry/internal/template"
)

// The placeholders that are not fields of a parent.
const (
	Since = "since"
	Key   = "key"
	Keys  = "keys"
	// Parent is the field in which a child has its parent, and the variable in which a body has it.
	Parent = "parent"
)

// A Source is exactly one connector.
type Source struct {
	HTTP    *HTTPSource    `yaml:"http" choice:"one" doc:"Reads a JSON API."`
	File    *FileSource    `yaml:"file" choice:"one" doc:"Reads CSV, TSV, XLSX, JSON or JSON Lines."`
	SQL     *SQLSource     `yaml:"sql" choice:"one" doc:"Reads a table or a query."`
	Command *CommandSource `yaml:"command" choice:"one" doc:"Reads the JSON Lines that a program prints."`

	// Takes lists the placeholders that are filled for each read. Other braces are text.
	Takes []string

	path  string
	line  int
	unset []error
}

func (s *Source) decodeNode(d *decoder, n *node, path string) error {
	return s.decodeWithin(s, d, n, path)
}

// decodeWithin fills the settings that s is embedded in.
func (s *Source) decodeWithin(whole nodeDecoder, d *decoder, n *node, path string) error {
	// Its unset variables are kept apart, since only the discoverer needs a source.
	own := *d
	own.unset = nil
	if err := own.settings(n, reflect.ValueOf(whole).Elem(), path); err != nil {
		return err
	}
	s.path, s.line, s.unset = path, n.line, own.unset
	if count(s.HTTP != nil, s.File != nil, s.SQL != nil, s.Command != nil) != 1 {
		return errorAt(n.line, "%s needs exactly one of http, file, sql or command", path)
	}
	return nil
}

func (s *Source) fault(format string, args ...any) error {
	return errorAt(s.line, "%s "+format, append([]any{s.path}, args...)...)
}

// findTakes sets Takes to those of the source's placeholders that are wanted.
func (s *Source) findTakes(wanted func(field string) bool) error {
	var fields []string
	switch {
	case s.HTTP != nil:
		fields = template.Parse(s.HTTP.URL).Fields()
	case s.File != nil:
		fields = template.Parse(s.File.Path).Fields()
	case s.Command != nil:
		// The program's own name is never filled in.
		for _, argument := range s.Command.Run[1:] {
			fields = template.Parse(argument).Fields(fields...)
		}
	default:
		query, err := s.SQL.Parse(wanted)
		if err != nil {
			return s.fault("has a query that %v", err)
		}
		fields = query.Fields()
	}
	s.Takes = slices.DeleteFunc(fields, func(field string) bool { return !wanted(field) })
	return nil
}

// Uses reports whether the source has this placeholder, or a body that reads this variable.
func (s *Source) Uses(name string) bool { return slices.Contains(s.Takes, name) || s.bodyUses(name) }

func (s *Source) bodyUses(name string) bool {
	return s.HTTP != nil && slices.Contains(s.HTTP.bodyReads, name)
}

func count(flags ...bool) int {
	return len(slices.DeleteFunc(flags, func(set bool) bool { return !set }))
}
