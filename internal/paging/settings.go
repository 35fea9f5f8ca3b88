package paging

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A Type is how an API leads from one page to the next.
type Type string

// The types of paginate.
const (
	ByCursor Type = "cursor"
	ByURL    Type = "url"
	ByNumber Type = "page"
	ByOffset Type = "offset"
)

// Settings says how to ask for the next page.
type Settings struct {
	Type Type          `yaml:"type" required:"cursor, url, page or offset" enum:"cursor url page offset" doc:"How one page leads to the next."`
	Next *mapping.Expr `yaml:"next" jq:"headers" doc:"Gives the next cursor or URL in a reply; null, false or an empty string ends the paging. Required for the types cursor and url."`
	More *mapping.Expr `yaml:"more" jq:"headers" doc:"Gives true while there are more pages. It then decides where paging ends."`
	// Param is empty where the body alone carries the position.
	Param string `yaml:"param" default:"~the name of the type, or none if <body> reads <$cursor>" doc:"The query parameter that carries the position."`
	// Start is the first page's number or offset. It is set for those two types once checked.
	Start     *int   `yaml:"start" default:"~the value in <url>, else page 1 or offset 0" doc:"The first page or offset. Set 0 for an API that numbers pages from 0."`
	SizeParam string `yaml:"size_param" doc:"The query parameter that carries <size>."`
	Size      int    `yaml:"size" doc:"The page size to ask for."`

	// AssumesPageOne says that nothing tells whether pages are counted from 1.
	AssumesPageOne bool `yaml:"-" json:"-"`
}

// Counts reports whether pages are asked for by a number that jetferry works out. p may be nil.
func (p *Settings) Counts() bool {
	return p != nil && (p.Type == ByNumber || p.Type == ByOffset)
}

func (p *Settings) Check() error {
	switch {
	case !p.Counts() && p.Type != ByCursor && p.Type != ByURL:
		return connector.BadSetting("type", "must be cursor, url, page or offset; to follow Link headers, leave out paginate")
	case !p.Counts() && p.Next == nil:
		return errors.New(`needs "next": jq that finds the next page in a reply, such as .next`)
	case p.Counts() && p.Next != nil:
		return connector.BadSetting("next", "is for the types cursor and url; to stop before an empty page, use `more`")
	case !p.Counts() && p.Start != nil:
		return connector.BadSetting("start", "is for the types page and offset; put a first cursor in the url")
	case p.Type == ByURL && p.Param != "":
		return connector.BadSetting("param", "has no use with the type url; if `next` gives a cursor, set `type: cursor`")
	case (p.Size > 0) != (p.SizeParam != ""):
		return errors.New("needs size and size_param together, as in `size_param: per_page, size: 100`")
	}
	return nil
}

// SetDefaults chooses the query parameter that carries the position, and the first page or offset.
func (p *Settings) SetDefaults(address string, inBody bool) error {
	if !inBody {
		p.Param = cmp.Or(p.Param, string(p.Type))
	}
	if !p.Counts() || p.Start != nil {
		return nil
	}
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query)
	start, err := strconv.Atoi(values.Get(p.Param))
	switch {
	case err != nil && values.Get(p.Param) != "":
		return connector.BadSetting("url", "has a %s that is no number; leave it out, since paginate adds it", p.Param)
	case err != nil && p.Type == ByNumber:
		start, p.AssumesPageOne = 1, true
	}
	p.Start = &start
	return nil
}
