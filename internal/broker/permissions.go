package broker

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const userInfoSubject = "$SYS.REQ.USER.INFO"

// idleRequest changes nothing at any subject of the API. A purge would take a body that is no JSON object to mean "all".
const idleRequest = `{"filter":"jetferry.no.such.subject"}`

var deniedSubject = regexp.MustCompile(`to "([^"]+)"`)

// Unrestricted reports whether the server says that the user has no permissions to obey.
func (c *Conn) Unrestricted(ctx context.Context) bool {
	if denied, err := c.DeniedPublish(ctx, userInfoSubject); denied != "" || err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := c.NATS.RequestWithContext(ctx, userInfoSubject, nil)
	var answer struct {
		Data *struct {
			Permissions any `json:"permissions"`
		} `json:"data"`
	}
	return err == nil && json.Unmarshal(reply.Data, &answer) == nil && answer.Data != nil && answer.Data.Permissions == nil
}

// DeniedPublish sends a message that changes nothing. If the user may not, it gives the subject as permissions must name it.
func (c *Conn) DeniedPublish(ctx context.Context, subject string) (string, error) {
	m := unstorable(c.route(subject))
	if strings.HasPrefix(subject, jetstream.DefaultAPIPrefix) {
		m = &nats.Msg{Subject: m.Subject, Data: []byte(idleRequest)}
	}
	return c.denial(ctx, func() error { return c.NATS.PublishMsg(m) })
}

// DeniedSubscribe is DeniedPublish for a subscription.
func (c *Conn) DeniedSubscribe(ctx context.Context, subject string) (string, error) {
	return c.denial(ctx, func() error {
		sub, err := c.NATS.Subscribe(subject, func(*nats.Msg) {})
		if err != nil {
			return err
		}
		return sub.Unsubscribe()
	})
}

// denial relies on the server sending its refusal before it answers the flush.
func (c *Conn) denial(ctx context.Context, try func() error) (string, error) {
	before := c.NATS.LastError()
	if err := try(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, maxTimeout)
	defer cancel()
	if err := c.NATS.FlushWithContext(ctx); err != nil {
		return "", err
	}
	if err := c.NATS.LastError(); errors.Is(err, nats.ErrPermissionViolation) && !errors.Is(err, before) {
		if match := deniedSubject.FindStringSubmatch(err.Error()); match != nil {
			return match[1], nil
		}
		return "", err
	}
	return "", nil
}
