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

// keyChecks remembers what creates have shown of the API.
type keyChecks struct {
	// kept says that a record was made under the key that it came with. Until then such creates take turns.
	kept atomic.Bool
	turn chan struct{}
	// tracked says that a record written earlier was read under its key, which suggests the same.
	tracked atomic.Bool
	// latest is the record that was made last.
	latest atomic.Pointer[witness]
	// keyless counts the successes in a row that gave no key.
	keyless atomic.Int32
	warned  atomic.Bool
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

// keyOf gives the key of a record that was just made, or nil. Each field comes from the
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

// made gives a job the record that it created. It fails if the API did not keep the job's key.
func (d *destination) made(j *job, key, stored item.Object) error {
	d.keys.keyless.Store(0)
	given := j.Key
	if given != nil && shows(key, given) {
		key = given
		d.keys.kept.Store(true)
	}
	j.Key, j.result.Key = key, key
	if d.owned {
		stored = overlay(overlay(j.Record, key), stored)
	}
	// A record that a rollback makes again takes whatever key it gets.
	if j.succeed(stored); given == nil || j.Restore || shows(key, given) {
		return nil
	}
	j.result.Done, j.result.Unsure = false, true
	return d.verdict.pass(fmt.Errorf("the API gave the record %s the key %s, so it assigns keys itself; leave %s out of `map`",
		item.Preview(given), item.Preview(key), strings.Join(d.traits.Key, " and ")))
}

// adoptKeyTypes spells an assigned key as the record does, since a Location header has only text.
func (j *job) adoptKeyTypes() {
	key := make(item.Object, len(j.Key))
	for name, value := range j.Key {
		if key[name] = value; j.Record[name] == nil && text(j.result.Record[name]) == text(value) {
			key[name] = j.result.Record[name]
		}
	}
	j.Key, j.result.Key = key, key
}

// A locator reads key fields from a record's URL. It looks only at the end, from the segment
// before the first field, since an API behind a proxy may not know its public address.
type locator struct {
	names   []string
	pattern *regexp.Regexp
	query   bool
}

func newLocator(t template.Template) (l locator) {
	marks := item.Object{}
	for i, name := range t.Fields() {
		marks[name] = "\x00" + strconv.Itoa(i) + "\x00"
	}
	tail, _ := t.Tail(marks, func(s string) string { return s })
	_, rest, _ := strings.Cut(t.Prefix, "://")
	path, query, _ := strings.Cut(rest[max(strings.IndexAny(rest, "/?"), 0):]+tail, "?")
	fixed, _, _ := strings.Cut(path, "\x00")
	path = path[max(strings.LastIndex(strings.TrimSuffix(fixed, "/"), "/"), 0):]
	if l.query = strings.Contains(query, "\x00"); l.query {
		path += "?" + query
	}
	pieces := strings.Split(strings.TrimSuffix(path, "/"), "\x00")
	for i, piece := range pieces {
		if pieces[i] = regexp.QuoteMeta(piece); i%2 == 1 {
			n, _ := strconv.Atoi(piece)
			l.names, pieces[i] = append(l.names, t.Fields()[n]), `([^/?&]+)`
		}
	}
	l.pattern = regexp.MustCompile(strings.Join(pieces, "") + "/?$")
	return l
}

func (l locator) fields(location string) item.Object {
	u, err := url.Parse(location)
	if err != nil {
		return nil
	}
	place := "/" + strings.TrimPrefix(u.EscapedPath(), "/")
	if l.query {
		place += "?" + u.RawQuery
	}
	m := l.pattern.FindStringSubmatch(place)
	if m == nil {
		return nil
	}
	fields := item.Object{}
	for i, name := range l.names {
		if fields[name], err = url.PathUnescape(m[i+1]); err != nil {
			return nil
		}
	}
	return fields
}
