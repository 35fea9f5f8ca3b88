package cli

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"

	"github.com/jetferry/jetferry/internal/secret"
)

// A console is standard error: log lines and, on a terminal, a progress line for each run below them.
type console struct {
	terminal, json bool

	mu    sync.Mutex
	lines []*progressBar
}

// identityKeys are the attributes of a log line that hold an identity, which is never redacted.
var identityKeys = []string{"identity", "example"}

func newConsole() *console {
	return &console{terminal: term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"}
}

// startLog sends the default logger here, with secrets redacted.
func (c *console) startLog(json bool) {
	c.json, c.terminal = json, c.terminal && !json
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if c.terminal && attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		if err, ok := attr.Value.Any().(error); ok {
			attr.Value = slog.StringValue(err.Error())
		}
		if attr.Value.Kind() == slog.KindString && !slices.Contains(identityKeys, attr.Key) {
			attr.Value = slog.StringValue(secret.Redact(attr.Value.String()))
		}
		return attr
	}}
	if json {
		slog.SetDefault(slog.New(slog.NewJSONHandler(c, options)))
	} else {
		slog.SetDefault(slog.New(slog.NewTextHandler(c, options)))
	}
}

// A progressBar is one line below the log.
type progressBar struct{ text string }

// Write prints above the progress lines.
func (c *console) Write(p []byte) (n int, err error) {
	c.redraw(func() { n, err = os.Stderr.Write(p) })
	return n, err
}

// print is Write for standard output.
func (c *console) print(text string) { c.redraw(func() { fmt.Print(text) }) }

// show replaces a progress line, or with no text removes it.
func (c *console) show(bar *progressBar, text string) {
	// A line that wraps could not be erased.
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 && len([]rune(text)) >= width {
		text = string([]rune(text)[:width-1])
		if end := max(strings.LastIndex(text, ", "), strings.LastIndex(text, "  ")); end > 0 {
			text = text[:end]
		}
	}
	c.redraw(func() {
		bar.text = text
		if !slices.Contains(c.lines, bar) {
			c.lines = append(c.lines, bar)
		}
		c.lines = slices.DeleteFunc(c.lines, func(b *progressBar) bool { return b.text == "" })
	})
}

// redraw erases the progress lines, and draws them again after change.
func (c *console) redraw(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.lines); n > 0 {
		fmt.Fprint(os.Stderr, "\r", strings.Repeat("\x1b[A", n-1), "\x1b[J")
	}
	change()
	var texts []string
	for _, bar := range c.lines {
		texts = append(texts, bar.text)
	}
	if texts != nil {
		fmt.Fprint(os.Stderr, strings.Join(texts, "\n"))
	}
}

func (c *console) fail(err error) {
	if c.json {
		slog.Error(err.Error())
	} else {
		fmt.Fprintln(c, printable(secret.Redact(err.Error())))
	}
}

// printable replaces the control codes in users' text, which a terminal would obey. It redacts nothing,
// since the text may hold identities: item.Shorten and item.Fail have redacted the values and messages.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
