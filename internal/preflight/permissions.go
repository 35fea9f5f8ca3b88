package preflight

import (
	"context"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/definition"
)

// The three services. The jetferry command plays them all.
const (
	discoverer = "discoverer"
	processor  = "processor"
	rollbacker = "rollbacker"
)

var allRoles = []string{discoverer, processor, rollbacker}

// roleSubjects has a subject of each kind that the roles publish to. deploy/permissions.conf allows them.
var roleSubjects = []struct{ roles, subjects []string }{
	{allRoles, []string{
		"$JS.API.STREAM.INFO.KV_{ns}_{m}", "$JS.API.STREAM.MSG.GET.KV_{ns}_{m}", "$JS.API.DIRECT.GET.KV_{ns}_{m}",
		"$KV.{ns}-control.replica.check", "$KV.{ns}_{m}.run.state", "$KV.{ns}_{m}.seg.0.1",
		"$O.{ns}-large.C.check", "$O.{ns}-large.M.check", "$JS.API.STREAM.PURGE.OBJ_{ns}-large",
		"$JS.API.STREAM.MSG.DELETE.{ns}-failed", "$JS.API.CONSUMER.INFO.{ns}-items.items-{m}",
		"{ns}.results.{m}", "$JS.API.CONSUMER.INFO.{ns}-rollback.rollback-{m}",
	}},
	{[]string{discoverer}, []string{"{ns}.items.{m}"}},
	{[]string{discoverer, processor}, []string{"$JS.API.CONSUMER.CREATE.{ns}-items.items-{m}.{ns}.items.{m}"}},
	{[]string{discoverer, rollbacker}, []string{"$KV.{ns}_{m}.history.1", "$JS.API.STREAM.PURGE.{ns}-failed", "$JS.API.STREAM.PURGE.{ns}-items"}},
	{[]string{processor, rollbacker}, []string{
		"$KV.{ns}_{m}.confirm", "{ns}.failed.{m}.check.check", "$JS.API.CONSUMER.MSG.NEXT.{ns}-items.items-{m}", "$JS.ACK.{ns}-items.check",
	}},
	{[]string{rollbacker}, []string{
		"{ns}.undo.{m}", "$JS.API.CONSUMER.CREATE.{ns}-items.undo-{m}.{ns}.undo.{m}", "$JS.API.STREAM.MSG.DELETE.{ns}-rollback",
		"$JS.API.CONSUMER.CREATE.{ns}-rollback.rollback-{m}.{ns}.rollback.{m}", "$JS.API.CONSUMER.MSG.NEXT.{ns}-rollback.rollback-{m}",
	}},
}

// denials are what the NATS user may not do.
type denials struct {
	// actions are those of the roles, and barred the roles that need any of them.
	actions, barred []string
	// create and update are the subjects for streams, if they are denied.
	create, update string
	mayTryStream   bool
}

// findDenied tries the subjects of the first migration.
func findDenied(ctx context.Context, conn *broker.Conn, defs []*definition.Migration) (d denials, err error) {
	if len(defs) == 0 || conn.Unrestricted(ctx) {
		return denials{mayTryStream: len(defs) > 0}, nil
	}
	fill := strings.NewReplacer("{ns}", conn.Namespace, "{m}", defs[0].Name).Replace
	try := func(probe func(context.Context, string) (string, error), subject string) (denied string) {
		if err == nil {
			denied, err = probe(ctx, fill(subject))
		}
		return denied
	}
	for _, need := range roleSubjects {
		for _, subject := range need.subjects {
			d.add("publish to ", try(conn.DeniedPublish, subject), need.roles)
		}
	}
	d.add("subscribe to ", try(conn.DeniedSubscribe, "$KV.{ns}-control.hold.check"), allRoles)
	d.create = try(conn.DeniedPublish, "$JS.API.STREAM.CREATE.KV_{ns}_{m}")
	d.update = try(conn.DeniedPublish, "$JS.API.STREAM.UPDATE.KV_{ns}_{m}")
	// The server refuses to delete a stream if the request has a body.
	d.mayTryStream = try(conn.DeniedPublish, "$JS.API.STREAM.CREATE."+conn.TrialStream())+try(conn.DeniedPublish, "$JS.API.STREAM.DELETE."+conn.TrialStream()) == ""
	return d, err
}

func (d *denials) add(verb, subject string, roles []string) {
	if subject != "" {
		d.actions, d.barred = append(d.actions, verb+subject), append(d.barred, roles...)
	}
}

// ofRoles only warns of a service's user, which creates no streams and has all that its role needs.
func (d *denials) ofRoles() []Finding {
	if d.actions == nil {
		return nil
	}
	roles := slices.DeleteFunc(slices.Clone(allRoles), func(role string) bool { return slices.Contains(d.barred, role) })
	actions := strings.Join(d.actions, "\n")
	if d.create != "" && len(roles) > 0 {
		return []Finding{found(Warning, "nats", "this user can be only a %s; the jetferry command also needs the permission to\n%s", strings.Join(roles, " or a "), actions)}
	}
	return []Finding{found(Failed, "nats", "this user lacks the permission to\n%s", actions)}
}

func (d *denials) ofStreams(survey broker.Survey) (findings []Finding) {
	if d.create != "" && survey.Missing != nil {
		findings = append(findings, found(Failed, "nats", "streams are missing (%s), and this user lacks the permission to publish to %s; run `jetferry status` as the ADMIN user",
			strings.Join(survey.Missing, ", "), d.create))
	}
	if d.update != "" && survey.Grows {
		findings = append(findings, found(Warning, "nats", "the account requires max_bytes, and this user lacks the permission to publish to %s; a run stops where a stream has to grow", d.update))
	}
	return findings
}
