package replication

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

const oldestVersion = 130000

func (s server) Check(ctx context.Context, name string, tables []changelog.Table) ([]changelog.Finding, error) {
	conn, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	state, err := readState(ctx, conn, name)
	if err != nil {
		return nil, err
	}
	obstacles := state.obstacles()
	if state.version < oldestVersion {
		return findings(obstacles, nil), nil
	}
	switch {
	case state.senders >= state.maxSenders:
		obstacles = append(obstacles, fmt.Sprintf("all %d WAL senders are in use; run: ALTER SYSTEM SET max_wal_senders = %d; and restart the server", state.maxSenders, state.senders+spare))
	case len(obstacles) == 0 && !state.slotActive:
		// A pooler or a proxy may still refuse this kind of connection.
		if _, err := s.history(ctx); err != nil {
			obstacles = append(obstacles, err.Error()+"; the url must lead to the server itself, not to a connection pooler")
		}
	}
	surveyed, err := takeSurvey(ctx, conn, name, tables)
	if err != nil {
		return nil, err
	}
	if obstacle := surveyed.obstacle(); obstacle != "" {
		obstacles = append(obstacles, obstacle)
	}
	warnings := state.warnings()
	for _, t := range surveyed.tables {
		if t.unlogged != "" && !slices.Contains(warnings, t.unlogged) {
			warnings = append(warnings, t.unlogged)
		}
	}
	return findings(obstacles, warnings), nil
}

func findings(obstacles, warnings []string) (all []changelog.Finding) {
	for i, message := range slices.Concat(obstacles, warnings) {
		all = append(all, changelog.Finding{Message: message, Warning: i >= len(obstacles)})
	}
	return all
}

// spare is how many more slots or senders a remedy asks for.
const spare = 4

// A state is what decides whether a server can be followed under a name, whatever the tables.
type state struct {
	name     string
	version  int64
	standby  bool
	walLevel string
	// user is quoted.
	user         string
	mayReplicate bool
	// deniedFunction is the signature of messageFunction, if the user may not call it.
	deniedFunction string
	// slots and senders count those that serve other names.
	slots, maxSlots, senders, maxSenders int
	slotActive                           bool
	// slotElsewhere says that the name is that of a slot which is not of this database.
	slotElsewhere bool
	// abandoned has the name and the held size of each inactive slot of another jetferry.
	abandoned                 []sqldb.TextRow
	standbyNames, application string
	keepsAll, expiresSlots    bool
}

func readState(ctx context.Context, conn sqldb.Conn, name string) (state, error) {
	version, err := serverVersion(ctx, conn)
	s := state{name: name, version: version}
	if err != nil || version < oldestVersion {
		return s, err
	}
	catalog := sqldb.NewCatalog(ctx, conn)
	// Amazon RDS has a role in place of the attribute.
	for _, r := range catalog.Rows(`
		SELECT pg_is_in_recovery(), current_setting('wal_level'), quote_ident(current_user),
			(SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user) OR pg_has_role(to_regrole('rds_replication'), 'USAGE'),
			(SELECT f::text FROM ` + messageFunction + ` f WHERE NOT has_function_privilege(f, 'EXECUTE')),
			current_setting('max_replication_slots'), current_setting('max_wal_senders'),
			(SELECT count(*) FROM pg_stat_replication WHERE pid NOT IN (SELECT active_pid FROM ` + ownSlot(name) + ` AND active)),
			current_setting('synchronous_standby_names'), current_setting('application_name'),
			current_setting('max_slot_wal_keep_size') = '-1', current_setting('idle_replication_slot_timeout', true) <> '0'`) {
		s.standby, s.walLevel, s.user, s.mayReplicate, s.deniedFunction = r.Bool(0), r[1], r[2], r.Bool(3), r[4]
		s.maxSlots, s.maxSenders, s.senders = r.Int(5), r.Int(6), r.Int(7)
		s.standbyNames, s.application, s.keepsAll, s.expiresSlots = r[8], r[9], r.Bool(10), r.Bool(11)
	}
	for _, r := range catalog.Rows("SELECT slot_name, pg_size_pretty(coalesce(" + heldBytes + ", 0)), active, database = current_database() FROM pg_replication_slots ORDER BY 1") {
		if r[0] == name {
			s.slotActive, s.slotElsewhere = r.Bool(2), !r.Bool(3)
			continue
		}
		s.slots++
		if strings.HasPrefix(r[0], "jetferry_") && !r.Bool(2) {
			s.abandoned = append(s.abandoned, r)
		}
	}
	return s, catalog.Err
}

// messageFunction is the oid of pg_logical_emit_message for a text. Version 17 gave it one more argument.
const messageFunction = `coalesce(to_regprocedure('pg_logical_emit_message(bool, text, text)'), to_regprocedure('pg_logical_emit_message(bool, text, text, bool)'))`

// obstacles leaves out a lack of senders, which may pass by itself.
func (s state) obstacles() (messages []string) {
	if s.version < oldestVersion {
		return []string{"following needs PostgreSQL 13 or later; upgrade the server"}
	}
	add := func(lacking bool, format string, args ...any) {
		if lacking {
			messages = append(messages, fmt.Sprintf(format, args...))
		}
	}
	add(s.standby, "the server is a standby; put its primary in the url")
	add(s.walLevel != "logical", "wal_level is %s; run: ALTER SYSTEM SET wal_level = logical; and restart the server", s.walLevel)
	add(s.slots >= s.maxSlots, "all %d replication slots are in use; run: ALTER SYSTEM SET max_replication_slots = %d; and restart the server", s.maxSlots, s.slots+spare)
	add(!s.mayReplicate, "the user may not replicate; ask for: ALTER ROLE %s REPLICATION;", s.user)
	add(s.deniedFunction != "", "the user may not make the server flush its log; ask for: GRANT EXECUTE ON FUNCTION %s TO %s;", s.deniedFunction, s.user)
	add(s.slotElsewhere, "the replication slot %[1]s is not of this database; if nothing needs it, run: SELECT pg_drop_replication_slot('%[1]s');", s.name)
	add(takesForStandby(s.standbyNames, s.application), "synchronous_standby_names is '%s', so commits could wait for jetferry as for a standby; "+
		"list only the real ones with: ALTER SYSTEM SET synchronous_standby_names = 'their, names'; SELECT pg_reload_conf();", s.standbyNames)
	return messages
}

func (s state) warnings() (messages []string) {
	if s.keepsAll {
		messages = append(messages, "max_slot_wal_keep_size is not set, so a slot that nobody reads can fill the server's disk; "+
			"choose a size that fits, and run: ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf();")
	}
	if s.expiresSlots {
		messages = append(messages, "idle_replication_slot_timeout is set, and the slot is idle during the first copy; "+
			"if that takes longer, run: ALTER SYSTEM SET idle_replication_slot_timeout = 0; SELECT pg_reload_conf();")
	}
	for _, r := range s.abandoned {
		messages = append(messages, fmt.Sprintf("nobody is reading the replication slot %[1]s, which holds back %[2]s of log; "+
			"if no jetferry needs it, run in its database: SELECT pg_drop_replication_slot('%[1]s'); %[3]s;", r[0], r[1], dropPublication(r[0])))
	}
	return messages
}

var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`)

// takesForStandby reports whether a value of synchronous_standby_names, such as ANY 1 (a, "b c"), matches an application_name.
func takesForStandby(names, application string) bool {
	return slices.ContainsFunc(standbyName.FindAllString(names, -1), func(name string) bool {
		if name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		return name == "*" || strings.EqualFold(name, application)
	})
}
