// Package commandsource reads the JSON Lines that a program prints, or the records of a Singer tap.
package commandsource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/template"
)

// grace is how long a program has to end once asked to.
const grace = 2 * time.Second

type source struct {
	*definition.CommandSource
	dir string
	// name leaves out the arguments, which may hold credentials.
	name string
}

// New builds a command connector.
func New(in definition.Input) sources.Connector {
	return &source{in.Command, in.Dir, secret.Redact(filepath.Base(in.Command.Run[0]))}
}

func (s *source) Close() {}

func (s *source) Select(selection sources.Selection) (_ sources.Source, err error) {
	settings := *s.CommandSource
	settings.Run = slices.Clone(s.Run)
	for i := 1; i < len(s.Run) && err == nil; i++ {
		settings.Run[i], err = template.FillArgument(s.Run[i], selection.Values)
	}
	return &source{&settings, s.dir, s.name}, err
}

func (s *source) Read(ctx context.Context, emit func(sources.Row) error) error {
	if s.Singer == "" {
		return s.run(ctx, emit)
	}
	tap := tap{stream: s.Singer, emit: emit}
	if err := s.run(ctx, tap.message); err != nil {
		return err
	}
	return tap.finish(s.name)
}

func (s *source) run(parent context.Context, emit func(sources.Row) error) error {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	var stderr tail
	cmd := exec.CommandContext(ctx, s.Run[0], s.Run[1:]...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = s.dir, &stderr, grace
	killRest := ownGroup(cmd)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return s.notStarted(err)
	}
	// A process that the program left behind may hold the pipe open.
	context.AfterFunc(ctx, func() { _ = stdout.Close() })

	last, readErr := s.stream(ctx, stdout, emit)
	if readErr != nil {
		stop()
	}
	err = cmd.Wait()
	if ctx.Err() != nil {
		killRest()
	}
	switch {
	case parent.Err() != nil:
		return parent.Err()
	case readErr != nil:
		return readErr
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return fmt.Errorf("%s: %w; %s", s.name, err, stderr.describe())
	case last == nil:
		return nil
	case errors.Is(last.Err, sources.ErrCutOff):
		return fmt.Errorf("%s: %w, so the output is not whole; make the program flush before it exits", last.At, last.Err)
	}
	return emit(*last)
}

// stream holds back a last line with no line break: only the exit status tells whether it is whole.
func (s *source) stream(ctx context.Context, stdout io.Reader, emit func(sources.Row) error) (last *sources.Row, err error) {
	err = sources.ReadLines(transform.NewReader(stdout, unicode.BOMOverride(transform.Nop)), func(line sources.Line) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if line.OpensDocument() {
			return fmt.Errorf("%s prints one JSON document over many lines; make it print one value a line, as `jq -c '.[]'` does", s.name)
		}
		row := line.Row(s.name)
		if line.Unended {
			last = &row
			return nil
		}
		return emit(row)
	})
	return last, err
}

func (s *source) notStarted(err error) error {
	remedy := "a program in the definition's folder is written ./name"
	switch {
	case errors.Is(err, fs.ErrPermission):
		remedy = "make it executable, or name its interpreter first"
	case strings.Contains(s.Run[0], " "):
		remedy = "`run` uses no shell, so give each argument apart, as in [./export.py, --all]"
	case !errors.Is(err, exec.ErrNotFound):
		remedy = "check its path, which starts at " + s.dir + ", and its #! line"
	}
	return fmt.Errorf("start %s: %s; %s", s.name, secret.Redact(err.Error()), remedy)
}
