package ui

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

const (
	exitItemsFailed = 3
	// settleLimit is longer than an interrupted command gives itself.
	settleLimit = 30 * time.Second
)

// A job is a command that a button started. It is replaced, never changed.
type job struct {
	Command string    `json:"command"`
	Started time.Time `json:"started"`
	Running bool      `json:"running"`
	// Run is the run that it led, once it has ended.
	Run   int    `json:"run,omitzero"`
	Error string `json:"error,omitzero"`
}

// An outcome is a migration's part of what a command prints with --json.
type outcome struct {
	Run      int `json:"run"`
	Deleted  int `json:"deleted"`
	Restored int `json:"restored"`
	Failed   int `json:"failed"`
}

// command runs jetferry on one migration. That items failed is no error.
func (d *Dashboard) command(ctx context.Context, m *migration, args ...string) (outcome, error) {
	cmd := exec.CommandContext(ctx, d.Executable, slices.Concat(args, []string{"--json", "--log-format=json", "--", m.Name})...)
	var stdout bytes.Buffer
	var log lastError
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = d.Env, &stdout, &log, settleLimit
	interruptOnCancel(cmd)
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != exitItemsFailed {
		return outcome{}, refusal{http.StatusConflict, errors.New(cmp.Or(log.message, "jetferry "+args[0]+": "+err.Error()))}
	}
	var summary struct {
		Migrations [1]outcome `json:"migrations"`
	}
	if err := json.Unmarshal(stdout.Bytes(), &summary); err != nil {
		return outcome{}, fmt.Errorf("read the summary of jetferry %s: %w", args[0], err)
	}
	return summary.Migrations[0], nil
}

// lastError takes a JSON log of any length, and keeps the message of its last error.
type lastError struct {
	partial []byte
	message string
}

func (l *lastError) Write(p []byte) (int, error) {
	lines := bytes.Split(append(l.partial, p...), []byte("\n"))
	l.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		var entry struct {
			Level   string `json:"level"`
			Message string `json:"msg"`
		}
		if json.Unmarshal(line, &entry) == nil && entry.Level == "ERROR" {
			l.message = entry.Message
		}
	}
	return len(p), nil
}

// start runs a command in the background, one at a time for each migration.
func (d *Dashboard) start(ctx context.Context, m *migration, args ...string) (job, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if m.job != nil && m.job.Running {
		return job{}, refusal{http.StatusConflict, fmt.Errorf("`%s` is still running", m.job.Command)}
	}
	started := job{Command: commandLine(m, args), Started: time.Now(), Running: true}
	m.job = &started
	d.background.Go(func() {
		out, err := d.command(ctx, m, args...)
		d.mu.Lock()
		defer d.mu.Unlock()
		m.job = &job{Command: started.Command, Started: started.Started, Run: out.Run, Error: textOf(err)}
	})
	return started, nil
}

func commandLine(m *migration, args []string) string {
	return strings.Join(slices.Concat([]string{"jetferry", args[0], m.Name}, args[1:]), " ")
}

// bodyOf reads what a button sent.
func bodyOf[T any](r *http.Request) (body T, err error) {
	if err := json.UnmarshalRead(io.LimitReader(r.Body, 4<<10), &body, json.RejectUnknownMembers(true)); err != nil {
		return body, refusal{http.StatusBadRequest, err}
	}
	return body, nil
}

func (d *Dashboard) replay(ctx context.Context, r *http.Request, m *migration) (job, error) {
	body, err := bodyOf[struct {
		Category item.Category `json:"category"`
	}](r)
	switch {
	case err != nil:
		return job{}, err
	case body.Category == "":
		return d.start(ctx, m, "replay")
	case !slices.Contains(item.Categories, body.Category):
		return job{}, refusal{http.StatusBadRequest, fmt.Errorf("%q is no category of failure", body.Category)}
	}
	return d.start(ctx, m, "replay", "--category", string(body.Category))
}

// stop is no background job, since it must work beside the one that it stops.
func (d *Dashboard) stop(ctx context.Context, r *http.Request, m *migration) (job, error) {
	body, err := bodyOf[struct {
		Run string `json:"run"`
	}](r)
	var run *kv.Run
	if err == nil {
		run, err = m.Store.Run(r.Context())
	}
	if err != nil {
		return job{}, err
	}
	if run.ID != body.Run {
		return job{}, refusal{http.StatusConflict, errors.New("that run has ended, and another has begun since")}
	}
	started := time.Now()
	out, err := d.command(ctx, m, "stop")
	return job{Command: commandLine(m, []string{"stop"}), Started: started, Run: out.Run}, err
}
