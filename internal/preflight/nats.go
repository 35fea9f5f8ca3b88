package preflight

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/lease"
)

// NATS compares what the migrations need with the account's limits and the user's permissions. It leaves no stream behind.
func (o Options) NATS(ctx context.Context, settings broker.Options, queueBytes int64, defs []*definition.Migration) []Finding {
	settings.ReadOnly = true
	var findings []Finding
	last := o.try(ctx, "nats", func(ctx context.Context) (Finding, error) {
		node, err := coord.JoinReadOnly(ctx, settings)
		if err != nil {
			return Finding{}, err
		}
		defer node.Close()
		node.QueueBytes = queueBytes
		survey, err := surveyNATS(ctx, node, defs, &findings)
		return found(OK, "nats", "%s", describeNATS(node.Conn, survey)), err
	})
	for _, f := range findings {
		if f.Status == Failed && last.Status == OK {
			return findings
		}
	}
	return append([]Finding{last}, findings...)
}

// surveyNATS adds what is wrong to findings.
func surveyNATS(ctx context.Context, node *coord.Node, defs []*definition.Migration, findings *[]Finding) (survey broker.Survey, _ error) {
	conn := node.Conn
	denied, err := findDenied(ctx, conn, defs)
	if err != nil {
		return survey, err
	}
	*findings = denied.ofRoles()
	if err := openStreams(ctx, node, defs); err != nil {
		return survey, err
	}
	survey, err = conn.Survey(ctx, events.Consumers(conn.Namespace, len(defs)), denied.mayTryStream)
	*findings = append(*findings, denied.ofStreams(survey)...)
	for _, fault := range survey.Faults {
		*findings = append(*findings, found(Failed, "nats", "%v", fault))
	}
	for _, warning := range survey.Warnings {
		*findings = append(*findings, found(Warning, "nats", "%v", warning))
	}
	return survey, err
}

// openStreams opens all that a run would, and so notes those that are missing.
func openStreams(ctx context.Context, node *coord.Node, defs []*definition.Migration) error {
	if _, err := lease.Recent(ctx, node.Conn, format.Current); err != nil {
		return err
	}
	for _, def := range defs {
		if _, err := node.Open(ctx, def); err != nil {
			return err
		}
	}
	_, err := events.OpenResults(ctx, node.Conn)
	return err
}

func describeNATS(conn *broker.Conn, survey broker.Survey) string {
	text := fmt.Sprintf("server %s, with JetStream", conn.NATS.ConnectedServerVersion())
	if conn.Domain() != "" {
		text += " in domain " + conn.Domain()
	}
	if survey.Missing != nil && survey.Copies > 1 {
		text += "; new streams get " + broker.CopiesText(survey.Copies)
	}
	return text
}
