package httpdest

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

// keyState holds what creates have shown about how the API treats keys.
type keyState struct {
	// kept says that a record was created under the key that we sent. Until then, such creates hold lock and so go one at a time.
	kept atomic.Bool
	lock chan struct{}
	// tracked says that a record from an earlier run was found under its key, which suggests that keys are kept.
	tracked atomic.Bool
	// latest is the record that was created last.
	latest atomic.Pointer[witness]
	// keyless counts the successes in a row that gave no key.
	keyless atomic.Int32
	// warned says that the warning about the tokens of batches was logged.
	warned atomic.Bool
}

// putsAtKey reports whether a create is a PUT to the record's own URL, which cannot make a second record.
func (d *destination) putsAtKey() bool {
	return d.creator.Method == http.MethodPut && d.creator.URL == d.settings.URL
}

func (d *destination) keepsKeys() bool { return d.putsAtKey() || d.keys.kept.Load() }

// NoteKeptKey implements connector.KeyKeeper.
func (d *destination) NoteKeptKey() { d.keys.kept.Store(true) }

// bringsKey reports whether the mapping gives the record's whole key.
func (d *destination) bringsKey(j *job) bool { return pick(j.Record, d.traits.Key) != nil }

// keyOf returns the key of a record that was just created, or nil. Each field comes from the
// reply, or else from the Location header, or else from what was sent.
func (d *destination) keyOf(j *job, stored item.Object, location string) item.Object {
	sources := []item.Object{stored, nil, j.Key, j.Record}
	if location != "" {
		sources[1] = d.location().fields(location)
	}
	key := make(item.Object, len(d.traits.Key))
	for _, name := range d.traits.Key {
		for _, source := range sources {
			if key[name] == nil {
				key[name] = source[name]
			}
		}
	}
	if _, err := d.url.Tail(key, template.EscapeURL); err != nil {
		return nil
	}
	return pick(key, d.traits.Key)
}

// finishCreate ends a job with the record that it created. It fails if the API did not keep the job's key.
func (d *destination) finishCreate(j *job, key, stored item.Object) error {
	d.keys.keyless.Store(0)
	given := j.Key
	if given != nil && hasValues(key, given) {
		key = given
		d.keys.kept.Store(true)
	}
	j.Key, j.result.Key = key, key
	if d.owned {
		stored = overlay(overlay(j.Record, key), stored)
	}
	j.succeed(stored)
	// A record that a rollback creates again takes whatever key it gets.
	if given == nil || j.Restore || hasValues(key, given) {
		return nil
	}
	j.result.Done, j.result.Unsure = false, true
	return d.fatal.set(fmt.Errorf("the API gave the record %s the key %s, so it assigns keys itself; leave %s out of `map`. "+
		"To keep the numbers of an API that counts up, roll back, and start where it has handed out none",
		item.Preview(given), item.Preview(key), strings.Join(d.traits.Key, " and ")))
}

// adoptKeyTypes gives an assigned key the JSON types that it has in the record, since a Location header has only text.
func (j *job) adoptKeyTypes() {
	key := make(item.Object, len(j.Key))
	for name, value := range j.Key {
		key[name] = value
		if j.Record[name] == nil && text(j.result.Record[name]) == text(value) {
			key[name] = j.result.Record[name]
		}
	}
	j.Key, j.result.Key = key, key
}

// A locationParser reads key fields from a Location header. It matches only the end of the URL, from the
// segment before the first field, since an API behind a proxy may not know its public address.
type locationParser struct {
	names   []string
	pattern *regexp.Regexp
	query   bool
}

func newLocationParser(t template.Template) (p locationParser) {
	// Fill each field with its index between NULs, and then replace those with groups of the pattern.
	placeholders := item.Object{}
	for i, name := range t.Fields() {
		placeholders[name] = "\x00" + strconv.Itoa(i) + "\x00"
	}
	tail, _ := t.Tail(placeholders, func(s string) string { return s })
	_, rest, _ := strings.Cut(t.Prefix, "://")
	path, query, _ := strings.Cut(rest[max(strings.IndexAny(rest, "/?"), 0):]+tail, "?")
	fixed, _, _ := strings.Cut(path, "\x00")
	path = path[max(strings.LastIndex(strings.TrimSuffix(fixed, "/"), "/"), 0):]
	p.query = strings.Contains(query, "\x00")
	if p.query {
		path += "?" + query
	}
	pieces := strings.Split(strings.TrimSuffix(path, "/"), "\x00")
	for i, piece := range pieces {
		pieces[i] = regexp.QuoteMeta(piece)
		if i%2 == 1 {
			n, _ := strconv.Atoi(piece)
			p.names, pieces[i] = append(p.names, t.Fields()[n]), `([^/?&]+)`
		}
	}
	p.pattern = regexp.MustCompile(strings.Join(pieces, "") + "/?$")
	return p
}

func (p locationParser) fields(location string) item.Object {
	u, err := url.Parse(location)
	if err != nil {
		return nil
	}
	place := "/" + strings.TrimPrefix(u.EscapedPath(), "/")
	if p.query {
		place += "?" + u.RawQuery
	}
	m := p.pattern.FindStringSubmatch(place)
	if m == nil {
		return nil
	}
	fields := item.Object{}
	for i, name := range p.names {
		fields[name], err = url.PathUnescape(m[i+1])
		if err != nil {
			return nil
		}
	}
	return fields
}
