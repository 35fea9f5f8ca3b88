package httpsource

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/template"
)

// Config reads items from an API, or from a file at a URL.
type Config struct {
	httpclient.Settings
	Paginate    *Paginate      `yaml:"paginate" default:"~follow the Link header" doc:"How to ask for the next page."`
	Method      string         `yaml:"method" enum:"GET POST QUERY" default:"~GET, or POST with a body" doc:"The method of each request."`
	Body        *mapping.Expr  `yaml:"body" jq:"cursor,since,key,keys,parent" doc:"Gives the JSON to send, as for GraphQL."`
	Rate        connector.Rate `yaml:"rate" default:"~no limit" doc:"The most requests to this source."`
	Retries     int            `yaml:"retries" default:"5" doc:"How often a passing failure, such as a timeout or a 503, is tried again."`
	Lookup      *Lookup        `yaml:"lookup" doc:"The address of one item, with <{id}> in it. It lets <--id> and <--failed> do without a scan."`
	Stable      bool           `yaml:"stable" doc:"Says that no row comes, goes or moves during a scan, so that each numbered page is asked for only once."`
	IgnoreHints []string       `yaml:"ignore_hints" doc:"Fields or headers of a reply, such as total, that do not mean that there are more rows."`
	formats.Decoding

	bodyReads []string
}

func (h *Config) Check() error {
	if err := h.Settings.Check(); err != nil {
		return err
	}
	if err := h.Decoding.Check(); err != nil {
		return err
	}
	h.Method = strings.ToUpper(h.Method)
	if h.Body != nil {
		h.Method, h.bodyReads = cmp.Or(h.Method, http.MethodPost), h.Body.VariablesRead()
	}
	h.Method = cmp.Or(h.Method, http.MethodGet)
	if !slices.Contains([]string{http.MethodGet, http.MethodPost, "QUERY"}, h.Method) {
		return connector.BadSetting("method", "must be GET, POST or QUERY; a source only reads, and its requests may be repeated")
	}
	if h.Lookup != nil && !httpclient.SameOrigin(h.Lookup.URL, h.URL) {
		return connector.BadSetting("lookup", "must have the scheme, host and port of url, since credentials go nowhere else")
	}
	inBody := slices.Contains(h.bodyReads, "cursor")
	if h.Paginate == nil || h.Paginate.Type == PageByURL {
		if inBody {
			return connector.BadSetting("body", "reads $cursor, which needs `paginate` of the type cursor, page or offset")
		}
		return nil
	}
	return h.Paginate.setDefaults(h.URL, inBody)
}

// Doc implements connector.Documented.
func (*Config) Doc() string { return "Reads a JSON API, or a file at a URL." }

// Describe implements connector.SourceDescriber.
func (h *Config) Describe(role connector.Role, _ string) (connector.SourceInfo, error) {
	info := connector.SourceInfo{
		Address:      []string{h.URL},
		Placeholders: template.Parse(h.URL).Fields(),
		Variables:    slices.DeleteFunc(slices.Clone(h.bodyReads), func(name string) bool { return name == "cursor" }),
		Resumes:      true, Finds: h.Lookup != nil, JSONValues: true, StoresTokens: h.UsesOAuth2(),
	}
	for _, name := range info.Variables {
		if !slices.Contains(role.Provides(), name) {
			return info, fmt.Errorf("has no $%s for its body; it has $cursor and $%s", name, strings.Join(role.Provides(), ", $"))
		}
	}
	if h.Lookup != nil && role != connector.MainSource {
		return info, errors.New("has a lookup, which only a migration's own source can use; remove it")
	}
	path, _, _ := strings.Cut(h.URL, "?")
	if unfilled := slices.DeleteFunc(template.Parse(path).Fields(), role.Fills); len(unfilled) > 0 && role == connector.JoinSource {
		return info, fmt.Errorf("has {%s} in its url, which nothing fills; write {key} for the value of `by`", unfilled[0])
	}
	return info, nil
}

// A PageType is how an API leads from one page to the next.
type PageType string

// The types of paginate.
const (
	PageByCursor PageType = "cursor"
	PageByURL    PageType = "url"
	PageByNumber PageType = "page"
	PageByOffset PageType = "offset"
)

// Paginate says how to ask for the next page.
type Paginate struct {
	Type PageType      `yaml:"type" required:"cursor, url, page or offset" enum:"cursor url page offset" doc:"How one page leads to the next."`
	Next *mapping.Expr `yaml:"next" jq:"headers" doc:"Gives the next cursor or URL in a reply; null, false or an empty string ends the paging. Required for the types cursor and url."`
	More *mapping.Expr `yaml:"more" jq:"headers" doc:"Gives true while there are more pages. It then decides where paging ends."`
	// Param is empty where the body alone carries the position.
	Param string `yaml:"param" default:"~the name of the type, or none if <body> reads <$cursor>" doc:"The query parameter that carries the position."`
	// Start is the first page's number or offset. It is set for those two types once checked.
	Start     *int   `yaml:"start" default:"~the value in <url>, else page 1 or offset 0" doc:"The first page or offset. Set 0 for an API that numbers pages from 0."`
	SizeParam string `yaml:"size_param" doc:"The query parameter that carries <size>."`
	Size      int    `yaml:"size" doc:"The page size to ask for."`

	// assumesPageOne says that nothing tells whether pages are counted from 1.
	assumesPageOne bool
}

// counts reports whether pages are asked for by a number that jetferry works out. p may be nil.
func (p *Paginate) counts() bool {
	return p != nil && (p.Type == PageByNumber || p.Type == PageByOffset)
}

func (p *Paginate) Check() error {
	switch {
	case !p.counts() && p.Type != PageByCursor && p.Type != PageByURL:
		return connector.BadSetting("type", "must be cursor, url, page or offset; to follow Link headers, leave out paginate")
	case !p.counts() && p.Next == nil:
		return errors.New(`needs "next": jq that finds the next page in a reply, such as .next`)
	case p.counts() && p.Next != nil:
		return connector.BadSetting("next", "is for the types cursor and url; to stop before an empty page, use `more`")
	case !p.counts() && p.Start != nil:
		return connector.BadSetting("start", "is for the types page and offset; put a first cursor in the url")
	case p.Type == PageByURL && p.Param != "":
		return connector.BadSetting("param", "has no use with the type url; if `next` gives a cursor, set `type: cursor`")
	case (p.Size > 0) != (p.SizeParam != ""):
		return errors.New("needs size and size_param together, as in `size_param: per_page, size: 100`")
	}
	return nil
}

// setDefaults chooses the query parameter that carries the position, and the first page or offset.
func (p *Paginate) setDefaults(address string, inBody bool) error {
	if !inBody {
		p.Param = cmp.Or(p.Param, string(p.Type))
	}
	if !p.counts() || p.Start != nil {
		return nil
	}
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query)
	start, err := strconv.Atoi(values.Get(p.Param))
	switch {
	case err != nil && values.Get(p.Param) != "":
		return connector.BadSetting("url", "has a %s that is no number; leave it out, since paginate adds it", p.Param)
	case err != nil && p.Type == PageByNumber:
		start, p.assumesPageOne = 1, true
	}
	p.Start = &start
	return nil
}

// A Lookup fetches one item by its identity. It is written as its URL, or as settings.
type Lookup struct {
	URL   string        `yaml:"url" secret:"url" shorthand:"URL" required:"the address of one item, with {id} in it" doc:"The address of one item, with <{id}> for its identity, at the host of the source."`
	Items *mapping.Expr `yaml:"items" doc:"Finds the item in the reply."`
}

func (l *Lookup) Check() error {
	if !slices.Equal(template.Parse(l.URL).Fields(), []string{"id"}) {
		return errors.New("needs {id}, which stands for the item's identity, and no other {field}")
	}
	return (&httpclient.Settings{URL: l.URL}).Check()
}
