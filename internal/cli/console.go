package cli

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"

	"github.com/jetferry/jetferry/internal/secret"
)

// A console is standard error: log lines and, on a terminal, one progress line below them.
type console struct {
	terminal, json bool

	mu   sync.Mutex
	line string
}

func newConsole() *console {
	return &console{terminal: term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"}
}

func (c *console) start(json bool) {
	c.json, c.terminal = json, c.terminal && !json
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if c.terminal && attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		if err, ok := attr.Value.Any().(error); ok {
			attr.Value = slog.StringValue(err.Error())
		}
		if attr.Value.Kind() == slog.KindString {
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

// Write prints above the progress line.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.line == "" {
		return os.Stderr.Write(p)
	}
	_, err := fmt.Fprintf(os.Stderr, "\r\x1b[K%s%s", p, c.line)
	return len(p), err
}

// show replaces the progress line.
func (c *console) show(line string) {
	// A line that wraps could not be erased.
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 && len([]rune(line)) >= width {
		line = string([]rune(line)[:width-1])
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if line != c.line {
		c.line = line
		fmt.Fprint(os.Stderr, "\r\x1b[K", line)
	}
}

func (c *console) fail(err error) {
	if c.json {
		slog.Error(err.Error())
	} else {
		fmt.Fprintln(c, printable(err.Error()))
	}
}

// printable keeps secrets, and the control codes that users' text may hold, off a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, secret.Redact(text))
}
