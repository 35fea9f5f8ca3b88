package httpsource

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/paging"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/template"
)

// Config reads items from an API, or from a file at a URL.
type Config struct {
	httpclient.Settings
	Paginate    *paging.Settings `yaml:"paginate" default:"~follow the Link header" doc:"How to ask for the next page."`
	Method      string           `yaml:"method" enum:"GET POST QUERY" default:"~GET, or POST with a body" doc:"The method of each request."`
	Body        *mapping.Expr    `yaml:"body" jq:"cursor,since,key,keys,parent" doc:"Gives the JSON to send, as for GraphQL."`
	Rate        connector.Rate   `yaml:"rate" default:"~no limit" doc:"The most requests to this source."`
	Retries     int              `yaml:"retries" default:"5" doc:"How often a passing failure, such as a timeout or a 503, is tried again."`
	Lookup      *Lookup          `yaml:"lookup" doc:"The address of one item, with <{id}> in it. It lets <--id> and <--failed> do without a scan."`
	Stable      bool             `yaml:"stable" doc:"Says that no row comes, goes or moves during a scan, so that each numbered page is asked for only once."`
	IgnoreHints []string         `yaml:"ignore_hints" doc:"Fields or headers of a reply, such as total, that do not mean that there are more rows."`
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
	if h.Paginate == nil || h.Paginate.Type == paging.ByURL {
		if inBody {
			return connector.BadSetting("body", "reads $cursor, which needs `paginate` of the type cursor, page or offset")
		}
		return nil
	}
	return h.Paginate.SetDefaults(h.URL, inBody)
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
