package follow

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/preflight"
)

// Check says what following these migrations would need at their sources, and changes nothing.
// Unless that is wanted, it only warns of what would keep a follower from starting.
func Check(ctx context.Context, defs []*definition.Migration, wanted bool) (findings []preflight.Finding) {
	add := func(status preflight.Status, message string) {
		findings = append(findings, preflight.Finding{Status: status, Subject: "follow", Message: message})
	}
	var databases []*database
	for _, def := range slices.DeleteFunc(slices.Clone(defs), func(def *definition.Migration) bool { return def.SourceReady() != nil }) {
		// The source has a finding of its own for an error.
		keyed, why, _ := loggable(def)
		if keyed != nil {
			databases = addToDatabase(databases, &member{Migration: &coord.Migration{Def: def}, keyed: keyed})
		}
		switch _, hasLog := targetOf(def); {
		case wanted && why != "":
			add(preflight.Warning, def.Name+" would be polled, since "+why)
		case wanted && !hasLog && !def.IsSchema():
			add(preflight.OK, def.Name+" would be polled, since its source has no log to follow")
		}
	}
	for _, db := range databases {
		address := db.target.Address
		found, err := db.server.Check(ctx, "", db.tables())
		switch missing := lacking(found); {
		case !wanted && missing != "":
			add(preflight.Warning, "only --follow needs more of "+address+":"+missing)
		case !wanted:
		case err != nil:
			add(preflight.Failed, address+": "+err.Error())
		case missing != "":
			add(preflight.Failed, "the log of "+address+" cannot be followed:"+missing)
		default:
			add(preflight.OK, "the log of "+address+" can be followed")
		}
		for _, finding := range found {
			if finding.Warning && wanted {
				add(preflight.Warning, finding.Message)
			}
		}
	}
	return findings
}
