package definition

import "slices"

// A Source is exactly one connector.
type Source struct {
	HTTP    *HTTPSource    `yaml:"http"`
	File    *FileSource    `yaml:"file"`
	SQL     *SQLSource     `yaml:"sql"`
	Command *CommandSource `yaml:"command"`

	unset []error
}

func (s *Source) decodeNode(d *decoder, n *node, path string) error {
	// Its unset variables are kept apart, since only the discoverer needs a source.
	own := *d
	own.unset = nil
	type settings Source
	if err := own.decode(n, (*settings)(s), path); err != nil {
		return err
	}
	s.unset = own.unset
	if count(s.HTTP != nil, s.File != nil, s.SQL != nil, s.Command != nil) != 1 {
		return errorAt(n.line, "%s needs exactly one of http, file, sql or command", path)
	}
	return nil
}

func count(flags ...bool) int {
	return len(slices.DeleteFunc(flags, func(set bool) bool { return !set }))
}
