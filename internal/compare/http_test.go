package compare_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/compare"
	"github.com/jetferry/jetferry/internal/destinations/httpdest/apitest"
)

const (
	unlisted = `http: {url: "URL/records/{id}"}`
	listed   = `http: {url: "URL/records/{id}", list: {url: "URL/records"}}`
)

func TestAnAPIIsOnlyReadAndItsValuesAreExact(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	api.On(func(c *apitest.Call) {
		assert.Equal(t, http.MethodGet, c.Method)
		if c.URL.Path == "/records/5" {
			c.Answer(http.StatusBadRequest, "no")
			return
		}
		c.Apply()
	})
	for _, record := range []string{`{"id":1,"price":"7.50","at":"2024-01-01T10:00:00Z"}`, `{"id":2,"v":"1.1"}`, `{"id":3,"v":{"w":""}}`, `{"id":5}`, `{"id":9}`} {
		api.Set(record)
	}
	p := newProject(t, api.URL, single(unlisted))
	p.write("m.jsonl", `{"id":1,"price":7.5,"at":"2024-01-01T12:00:00+02:00","password":"x"}`, `{"id":2,"v":"1.10"}`, `{"id":3,"v":{"w":null}}`, `{"id":4}`, `{"id":5}`)
	want := []string{`different 2 v="1.10"/"1.1"`, `different 3 v={"w":null}/{"w":""}`, "missing 4", "unchecked 5"}
	r := p.expect("m", 1, want...)
	assert.False(t, r.Listed)
	assert.Contains(t, r.Notes[0], "extra records were not looked for")
	assert.Equal(t, []string{"password"}, r.NotCompared["d"])

	p.define(single(listed))
	assert.True(t, p.expect("m", 1, append(want, `extra {"id":9}`)...).Listed)
}

func TestNotFoundCountsOnlyWhileTheAPIIsKnownToBeUp(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	p := newProject(t, api.URL, single(unlisted))
	p.write("m.jsonl", `{"id":1}`)
	p.expect("m", 0, "unchecked 1")
	p.define(single(listed))
	p.expect("m", 0, "missing 1")
	api.Set(`{"id":260}`)
	p.expect("m", 0, "missing 1", `extra {"id":260}`)

	// The only record is in the second chunk.
	var lines []string
	for id := 1; id <= 260; id++ {
		lines = append(lines, fmt.Sprintf(`{"id":%d}`, id))
	}
	p.write("m.jsonl", lines...)
	p.define(single(unlisted))
	reports, err := p.try(compare.Options{})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 259, 0}, []int{reports[0].Equal, reports[0].Missing, reports[0].Unchecked})

	p.write("m.jsonl", lines[259], lines[0])
	api.Next("GET /records/260", (*apitest.Call).Apply, func(c *apitest.Call) { c.Answer(http.StatusNotFound, "no route") })
	p.define(single("concurrency: 1, " + unlisted))
	_, err = p.try(compare.Options{})
	assert.ErrorContains(t, err, "so it is down")
}

func TestAListIsReadToItsEndOrFails(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	api.Set(`{"id":1}`)
	api.On(func(c *apitest.Call) {
		if c.URL.Path != "/records" {
			c.Apply()
			return
		}
		after, _ := strconv.Atoi(c.URL.Query().Get("after"))
		c.Answer(http.StatusOK, fmt.Sprintf(`{"data":[{"id":%d}],"has_more":%t}`, after+1, after < 2))
	})
	paged := `http: {url: "URL/records/{id}", list: {url: "URL/records", items: .data, paginate: {type: cursor, param: after, next: ".data[-1].id", more: .has_more}}}`
	p := newProject(t, api.URL, single(paged))
	p.write("m.jsonl", `{"id":1}`)
	p.expect("m", 1, `extra {"id":2}`, `extra {"id":3}`)

	for settings, cause := range map[string]string{
		strings.Replace(paged, "items:", "max_pages: 2, items:", 1):                  "list.max_pages",
		`http: {url: "URL/records/{id}", list: {url: "URL/records", items: .data}}`:  "set list.paginate",
		`http: {url: "URL/records/{id}", list: {url: "URL/records", record: "{n}"}}`: "no id",
		`http: {url: "URL/records/{id}", list: {url: "URL/nowhere"}}`:                "check list.url",
	} {
		p.define(single(settings))
		_, err := p.try(compare.Options{})
		assert.ErrorContains(t, err, cause)
	}
}

func TestAnUploadDiffersOnceItsFileHasChanged(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	p := newProject(t, api.URL, single(`map: "{name}", http: {url: "URL/records/{id}", create: {url: "URL/uploads", format: multipart}, content: {file: {path: "in/{name}"}}}`))
	p.write("m.jsonl", `{"id":1,"name":"a"}`, `{"id":2,"name":"b"}`)
	p.write("in/a", "one")
	p.write("in/b", "one")
	p.run()
	p.write("in/b", "another")
	assert.Contains(t, p.expect("m", 1, "different 2").Notes[0], "not read back")
}

func TestEachListOfOneCollectionIsRead(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	for _, record := range []string{`{"id":1,"email":"a1"}`, `{"id":2,"email":"b2"}`, `{"id":3,"email":"b3"}`} {
		api.Set(record)
	}
	for _, first := range []string{unlisted, `http: {url: "URL/records/{id}", list: {url: "URL/records?email=a"}}`} {
		p := newProject(t, api.URL, single(first)+`
	b: {source: {file: {path: b.jsonl}}, identity: .id, destinations: {d: {http: {url: "URL/records/{id}", list: {url: "URL/records?email=b"}}}}}`)
		p.write("m.jsonl", `{"id":1}`)
		p.write("b.jsonl", `{"id":2}`)
		reports, err := p.try(compare.Options{})
		require.NoError(t, err)
		assert.Equal(t, []int{0, 1}, []int{reports[0].Extra, reports[1].Extra}, first)
	}
}

func TestAListThatLacksRecordsWhichWereReadProvesNothing(t *testing.T) {
	t.Parallel()
	api := apitest.New(t)
	for id := 1; id <= 3; id++ {
		api.Set(fmt.Sprintf(`{"id":%d}`, id))
	}
	p := newProject(t, api.URL, single(listed))
	p.write("m.jsonl", `{"id":1}`, `{"id":2}`)
	for _, list := range []string{`[{"id":1}]`, `[{"id":1},{"id":1}]`, `[]`} {
		api.Next("GET /records", func(c *apitest.Call) { c.Answer(http.StatusOK, list) })
		reports, err := p.try(compare.Options{})
		require.ErrorContains(t, err, "so it may lack extra ones too", list)
		assert.False(t, reports[0].Listed)
	}
}
