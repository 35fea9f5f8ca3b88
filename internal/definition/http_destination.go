package definition

import "github.com/jetferry/jetferry/internal/template"

// HTTPDestination keeps each record at a URL.
type HTTPDestination struct{ HTTP }

func (h *HTTPDestination) fields() []string { return template.Parse(h.URL).Fields() }

func (h *HTTPDestination) check() error {
	if err := h.HTTP.check(); err != nil {
		return err
	}
	if len(h.fields()) == 0 {
		return badKey("url", "must name one record; end it with its key, such as /{id}")
	}
	return nil
}
