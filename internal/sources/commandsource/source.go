// Package commandsource reads what a program prints, or the records of a Singer tap.
package commandsource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/template"
)

// grace is how long a program has to end once asked to.
const grace = 2 * time.Second

type source struct {
	Config
	env connector.SourceEnv
	// name leaves out the arguments, which may hold credentials.
	name string
}

// New builds a command source.
func New(config Config, env connector.SourceEnv) (connector.Source, error) {
	return &source{Config: config, env: env, name: secret.Redact(filepath.Base(config.Run[0]))}, nil
}

func (s *source) Read(ctx context.Context, q connector.Query, emit func(connector.Row) error) error {
	filled := *s
	filled.Run = []string{s.Run[0]}
	for _, written := range s.Run[1:] {
		argument, err := template.FillArgument(written, q.Values)
		if err != nil {
			return connector.BadQuery(err)
		}
		filled.Run = append(filled.Run, argument)
	}
	switch {
	case s.Singer != "":
		return filled.readTap(ctx, q.Sample, emit)
	case s.printsLines():
		return filled.readLines(ctx, emit)
	}
	return filled.readFile(ctx, emit)
}

// readFile keeps all the output first, since a file is checked to its end before its first row.
func (s *source) readFile(ctx context.Context, emit func(connector.Row) error) error {
	var stash spool.Stash
	defer stash.Close()
	var output *io.SectionReader
	err := s.run(ctx, func(_ context.Context, stdout io.Reader) (err error) {
		output, err = stash.Add(stdout)
		return sources.SpoolError(err)
	})
	if err != nil {
		return err
	}
	file := formats.FromSection("the output of "+s.name, output)
	file.Format = s.Implied()
	return formats.New(&s.Decoding, s.env).Read(ctx, []formats.File{file}, emit)
}

// readLines holds back a last line with no line break: only the exit status tells whether it is whole.
func (s *source) readLines(ctx context.Context, emit func(connector.Row) error) error {
	var last *connector.Row
	err := s.run(ctx, func(ctx context.Context, stdout io.Reader) error {
		return sources.ReadLines(s.Encoding.NewReader(stdout), func(line sources.Line) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if line.OpensDocument() {
				return fmt.Errorf("%s prints one JSON document over many lines; set `format: json`, or make it print one value a line", s.name)
			}
			row := line.Row(s.name)
			if line.Unended {
				last = &row
				return nil
			}
			return emit(row)
		})
	})
	switch {
	case err != nil || last == nil:
		return err
	case errors.Is(last.Err, sources.ErrCutOff):
		return fmt.Errorf("%s: %w, so the output is not whole; make the program flush before it exits", last.At, last.Err)
	}
	return emit(*last)
}

// run gives nil only if read did, and the program then exited with 0.
func (s *source) run(parent context.Context, read func(ctx context.Context, stdout io.Reader) error) error {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	var stderr tail
	cmd := exec.CommandContext(ctx, s.Run[0], s.Run[1:]...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = s.env.Dir, &stderr, grace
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

	readErr := read(ctx, stdout)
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
	}
	return nil
}

func (s *source) notStarted(err error) error {
	remedy := "a program in the definition's folder is written ./name"
	switch {
	case errors.Is(err, fs.ErrPermission):
		remedy = "make it executable, or name its interpreter first"
	case strings.Contains(s.Run[0], " "):
		remedy = "`run` uses no shell, so give each argument apart, as in [./export.py, --all]"
	case !errors.Is(err, exec.ErrNotFound):
		remedy = "check its path, which starts at " + s.env.Dir + ", and its #! line"
	}
	return fmt.Errorf("start %s: %s; %s", s.name, secret.Redact(err.Error()), remedy)
}
