package replication

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
)

type publication struct {
	name string
	// stamp is empty if there is no such publication.
	stamp string
	// complete says that it has publicationOptions, and forAll that it is FOR ALL TABLES.
	complete, forAll bool
	// owned says that the user may alter it, and mayCreate that the user may make one.
	owned, mayCreate bool
	// user and database are quoted.
	user, database string
	entries        []entry
}

// An entry is a table in a publication.
type entry struct {
	oid uint32
	sql string
	// filtered says that only some rows or columns are published.
	filtered bool
}

const publicationOptions = "(publish = 'insert, update, delete, truncate', publish_via_partition_root = false)"

// publicationStamp changes with the settings and the tables of a row of pg_publication, even if they are changed back.
const publicationStamp = "left(md5(concat(oid, '.', xmin, ARRAY(SELECT oid FROM pg_publication_rel WHERE prpubid = pg_publication.oid ORDER BY 1))), 16)"

// publicationNamed follows FROM.
func publicationNamed(name string) string {
	return "pg_publication WHERE pubname = " + postgres.Literal(name)
}

func dropPublication(name string) string {
	return "DROP PUBLICATION IF EXISTS " + postgres.Dialect.Quote(name)
}

func readPublication(ctx context.Context, conn sqldb.Conn, name string) (publication, error) {
	p, catalog := publication{name: name}, sqldb.NewCatalog(ctx, conn)
	for _, r := range catalog.Rows("SELECT has_database_privilege(current_database(), 'CREATE'), quote_ident(current_user), quote_ident(current_database())") {
		p.mayCreate, p.user, p.database = r.Bool(0), r[1], r[2]
	}
	for _, r := range catalog.Rows(`SELECT ` + publicationStamp + `, pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot,
		puballtables, pg_has_role(pubowner, 'USAGE') FROM ` + publicationNamed(name)) {
		p.stamp, p.complete, p.forAll, p.owned = r[0], r.Bool(1), r.Bool(2), r.Bool(3)
	}
	// Servers before version 15 lack the columns prqual and prattrs.
	for _, r := range catalog.Rows(`
		SELECT c.oid, ` + qualifiedName + `, jsonb_strip_nulls(to_jsonb(r)) ?| '{prqual,prattrs}'
		FROM pg_publication_rel r JOIN pg_class c ON c.oid = prrelid
		WHERE prpubid = (SELECT oid FROM ` + publicationNamed(name) + `) ORDER BY r.oid`) {
		p.entries = append(p.entries, entry{oid: uint32(r.Int(0)), sql: r[1], filtered: r.Bool(2)})
	}
	return p, catalog.Err
}

// A plan has the statements that make the publication fit a survey.
type plan struct {
	removals, additions []string
	// grants has the statements without which the user may not run them. They are of no use if the publication is another's.
	grants  []string
	another bool
}

func (p plan) statements() []string { return slices.Concat(p.removals, p.additions) }

func (s *survey) plan() (todo plan) {
	p, logged := s.publication, s.logged()
	quoted := postgres.Dialect.Quote(p.name)
	wanted, present := map[uint32]bool{}, map[uint32]bool{}
	for _, r := range logged {
		wanted[r.OID] = true
	}
	var surplus, missing []string
	for _, e := range p.entries {
		present[e.oid] = wanted[e.oid] && !e.filtered
		// A DBA's publication may have other tables too.
		if !present[e.oid] && (p.owned || wanted[e.oid]) {
			surplus = append(surplus, "ONLY "+e.sql)
		}
	}
	if len(surplus) > 0 {
		todo.removals = []string{"ALTER PUBLICATION " + quoted + " DROP TABLE " + strings.Join(surplus, ", ")}
	}
	if p.forAll {
		todo.removals = []string{dropPublication(p.name)}
	}
	if p.stamp == "" || p.forAll {
		todo.additions = []string{"CREATE PUBLICATION " + quoted}
		if !p.mayCreate {
			todo.grants = []string{"GRANT CREATE ON DATABASE " + p.database + " TO " + p.user}
		}
	} else if !p.complete {
		todo.additions = []string{"ALTER PUBLICATION " + quoted + " SET " + publicationOptions}
	}
	for _, r := range logged {
		if present[r.OID] {
			continue
		}
		missing = append(missing, "ONLY "+r.SQL)
		if grant := "GRANT " + r.Owner + " TO " + p.user; !r.Owned && !slices.Contains(todo.grants, grant) {
			todo.grants = append(todo.grants, grant)
		}
	}
	if len(missing) > 0 {
		todo.additions = append(todo.additions, "ALTER PUBLICATION "+quoted+" ADD TABLE "+strings.Join(missing, ", "))
	}
	todo.another = p.stamp != "" && !p.owned
	return todo
}

// obstacle says, with the remedy, why the user may not carry out the plan. It is empty if the user may.
func (s *survey) obstacle() string {
	const cause = "the user may not publish the tables, which takes CREATE on the database and the privileges of their owners"
	switch todo := s.plan(); {
	case todo.another && len(todo.statements()) > 0:
		return fmt.Sprintf("the publication %s does not fit the tables, and the user does not own it; have a DBA run: %s", s.publication.name, script(todo.statements()))
	case len(todo.grants) == 0:
		return ""
	case s.publication.name == "":
		return fmt.Sprintf("%s; ask for: %s Or have a DBA make the publication, by the statements that run --follow prints", cause, script(todo.grants))
	default:
		return fmt.Sprintf("%s; ask for: %s Or have a DBA run: %s", cause, script(todo.grants), script(todo.statements()))
	}
}

func script(statements []string) string { return strings.Join(statements, "; ") + ";" }

// publish makes the publication fit the tables. After an error the connection may be in a transaction.
func publish(ctx context.Context, conn sqldb.Conn, name string, tables []changelog.Table) error {
	s, err := takeSurvey(ctx, conn, name, tables)
	if err != nil {
		return err
	}
	todo := s.plan()
	// A table that has lost its replica identity refuses updates until it is removed, so that must not depend on the rest.
	if !todo.another {
		if err := conn.Exec(ctx, todo.removals...); err != nil {
			return err
		}
	}
	if obstacle := s.obstacle(); obstacle != "" {
		return errors.New(obstacle)
	}
	if len(todo.additions) == 0 {
		return nil
	}
	if err := conn.Exec(ctx, append([]string{"BEGIN"}, todo.additions...)...); err != nil {
		return err
	}
	// The added tables are locked now, so a replica identity that this survey finds lasts until the commit.
	s, err = takeSurvey(ctx, conn, name, tables)
	if err != nil {
		return err
	}
	if len(s.plan().statements()) > 0 {
		return alteredMeanwhile()
	}
	return conn.Exec(ctx, "COMMIT")
}
