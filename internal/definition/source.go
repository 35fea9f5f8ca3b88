package definition

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/template"
)

// A Source is exactly one connector.
type Source struct {
	Connector Connector `kinds:"source"`
	Info      connector.SourceInfo
	// Takes lists the placeholders that are filled for each read. Other braces are text.
	Takes []string

	role  connector.Role
	path  string
	line  int
	unset []error
}

func (s *Source) decodeNode(d *decoder, n *node, path string) error {
	return s.decodeWithin(s, connector.MainSource, d, n, path)
}

// decodeWithin fills the settings that s is embedded in.
func (s *Source) decodeWithin(whole nodeDecoder, role connector.Role, d *decoder, n *node, path string) error {
	// Its unset variables are kept apart, since only the discoverer needs a source.
	own := *d
	own.unset, own.address, own.templates = nil, nil, nil
	if err := own.settings(n, reflect.ValueOf(whole).Elem(), path); err != nil {
		return err
	}
	s.role, s.path, s.line, s.unset = role, path, n.line, own.unset

	var err error
	if describer, ok := s.Connector.Config.(connector.SourceDescriber); ok {
		s.Info, err = describer.Describe(role, d.dir)
	}
	if s.Info.Address == nil {
		s.Info.Address = own.address
	}
	placeholders := s.Info.Placeholders
	for _, text := range own.templates {
		placeholders = template.Parse(text).Fields(placeholders...)
	}
	s.Takes = slices.DeleteFunc(slices.Clone(placeholders), func(name string) bool { return !role.Fills(name) })
	if err != nil && len(s.unset) == 0 {
		return s.fault("%v", err)
	}
	return nil
}

func (s *Source) fault(format string, args ...any) error {
	return errorAt(s.line, "%s "+format, append([]any{s.path}, args...)...)
}

// Uses reports whether the source has this placeholder, or reads this variable.
func (s *Source) Uses(name string) bool {
	return slices.Contains(s.Takes, name) || slices.Contains(s.Info.Variables, name)
}

func (m *Migration) sources() []*Source {
	all := []*Source{&m.Source}
	if m.Children != nil {
		all = append(all, &m.Children.Source)
	}
	for _, join := range m.Join {
		all = append(all, &join.Source)
	}
	return all
}

// SourceDigest changes when the environment points the source, its children or a join elsewhere.
func (m *Migration) SourceDigest() (digest item.Hash) {
	for _, s := range m.sources() {
		digest = digest.With(item.HashText(secret.WithoutUsers(fmt.Sprintf("%q", s.Info.Address))))
	}
	return digest
}

// CanReadTwice reports whether no source is a pipe, or a program, whose second run might do harm.
func (m *Migration) CanReadTwice() bool {
	return !slices.ContainsFunc(m.sources(), func(s *Source) bool { return s.Info.ReadOnce })
}

// TypesVary reports whether an item can change in nothing but its types.
func (m *Migration) TypesVary() bool {
	return m.Source.Info.TypesVary || m.Children != nil && m.Children.Info.TypesVary ||
		slices.ContainsFunc(m.Join, func(join *Join) bool { return join.Info.TypesVary })
}

// MayMissRows reports whether a read that gave this many pages can have missed a row that moved meanwhile.
func (m *Migration) MayMissRows(pages int) bool {
	unstable := func(info connector.SourceInfo) bool { return !info.Snapshot && !info.ReadOnce }
	// A source that resumes marks each page, so it is known when it gave only one.
	onePage := m.Source.Info.Resumes && pages <= 1
	return unstable(m.Source.Info) && !onePage || m.Children != nil && unstable(m.Children.Info)
}

// StoresTokens reports whether any connector may keep OAuth2 tokens, even one that lacks a variable.
func (m *Migration) StoresTokens() bool {
	return slices.ContainsFunc(m.sources(), func(s *Source) bool { return s.Info.StoresTokens }) ||
		slices.ContainsFunc(m.Destinations, func(d *Destination) bool { return d.Info.StoresTokens })
}

// unsetInSources lists the environment variables that any of the sources lacks.
func (m *Migration) unsetInSources() (unset []error) {
	for _, s := range m.sources() {
		unset = append(unset, s.unset...)
	}
	return unset
}

// checkSources checks that something fills each source's placeholders.
func (m *Migration) checkSources() error {
	if len(m.unsetInSources()) > 0 {
		return nil
	}
	incremental := m.Source.Uses(connector.Since)
	if c := m.Children; c != nil {
		if !c.Uses(connector.Parent) && !slices.ContainsFunc(c.Takes, func(field string) bool { return field != connector.Since }) {
			return c.fault("would be the same for every parent; put a field of the parent in it, such as {id}")
		}
		incremental = incremental || c.Uses(connector.Since)
	}
	for _, join := range m.Join {
		if err := join.checkKeys(); err != nil {
			return err
		}
	}
	switch {
	case incremental && m.Incremental == nil:
		return errorAt(m.line, "%s uses {since}, which nothing fills; add `incremental: {by: .updated_at, start: \"1970-01-01\"}`", m.Name)
	case !incremental && m.Incremental != nil:
		return errorAt(m.line, "%s is incremental, but would read everything; put {since} in its source's url, query, arguments or other setting that takes placeholders, or $since in its body", m.Name)
	}
	return nil
}
