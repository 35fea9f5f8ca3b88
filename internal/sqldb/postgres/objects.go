package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

const maxNameBytes = 63

// FoldName implements sqldb.NameFolder.
func (dialect) FoldName(name string, quoted bool) string {
	if !quoted {
		name = strings.Map(func(r rune) rune {
			if r >= 'A' && r <= 'Z' {
				return r + 'a' - 'A'
			}
			return r
		}, name)
	}
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "")
}

// An object with no schema is created in the first of the search path, whatever the later ones have.
const inSchema = "(SELECT oid FROM pg_namespace WHERE nspname = coalesce(nullif(o.space, ''), current_schema()))"

// An index or a constraint is on the table that its statement finds by the search path.
const onTable = "to_regclass(concat_ws('.', quote_ident(nullif(o.space, '')), quote_ident(o.owner)))"

var catalogOfKind = map[sqldb.ObjectKind]string{
	sqldb.SchemaObject:     "pg_namespace c WHERE nspname = o.name",
	sqldb.ExtensionObject:  "pg_extension c WHERE extname = o.name",
	sqldb.TypeObject:       "pg_type c WHERE typname = o.name AND typnamespace = " + inSchema,
	sqldb.DomainObject:     "pg_type c WHERE typname = o.name AND typtype = 'd' AND typnamespace = " + inSchema,
	sqldb.SequenceObject:   "pg_class c WHERE relname = o.name AND relkind = 'S' AND relnamespace = " + inSchema,
	sqldb.TableObject:      "pg_class c WHERE relname = o.name AND relkind IN ('r', 'p') AND relnamespace = " + inSchema,
	sqldb.ViewObject:       "pg_class c WHERE relname = o.name AND relkind = 'v' AND relnamespace = " + inSchema,
	sqldb.IndexObject:      "pg_class c JOIN pg_index ON indexrelid = c.oid WHERE relname = o.name AND indrelid = " + onTable,
	sqldb.ConstraintObject: "pg_constraint c WHERE conname = o.name AND conrelid = " + onTable,
}

// oidOf returns "" for an object that is not there.
func (c *conn) oidOf(ctx context.Context, o sqldb.Object) (string, error) {
	found, err := sqldb.QueryText(ctx, c, "SELECT c.oid FROM (SELECT $1::text, $2::text, $3::text) o(space, owner, name), "+catalogOfKind[o.Kind], o.Schema, o.Table, o.Name)
	if len(found) == 0 {
		return "", err
	}
	return found[0][0], err
}

func (c *conn) FindObject(ctx context.Context, o sqldb.Object) ([]string, bool, error) {
	oid, err := c.oidOf(ctx, o)
	if oid == "" || o.Kind != sqldb.TableObject {
		return nil, oid != "", err
	}
	parts, err := sqldb.QueryText(ctx, c, `
		SELECT 'column ' || attname FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
		UNION ALL SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgrelid = $1 AND NOT tgisinternal
		UNION ALL SELECT 'rule ' || rulename FROM pg_rewrite WHERE ev_class = $1
		UNION ALL SELECT 'policy ' || polname FROM pg_policy WHERE polrelid = $1
		UNION ALL SELECT 'partition ' || inhrelid::regclass FROM pg_inherits WHERE inhparent = $1`, oid)
	return sqldb.ColumnAt(parts, 0), true, err
}

func (c *conn) DropObject(ctx context.Context, o sqldb.Object) error {
	if o.Kind == sqldb.ConstraintObject {
		return c.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s", sqldb.Qualify(Dialect, o.Schema, o.Table), Dialect.Quote(o.Name)))
	}
	if o.Kind == sqldb.SchemaObject || o.Kind == sqldb.ExtensionObject {
		return c.Exec(ctx, sqldb.DropStatement(Dialect, o))
	}
	oid, err := c.oidOf(ctx, o)
	if oid == "" {
		return err
	}
	// The bare name could mean an object that comes earlier in the search path, as one of pg_catalog does.
	catalog, _, _ := strings.Cut(catalogOfKind[o.Kind], " ")
	named, err := sqldb.QueryText(ctx, c, "SELECT identity FROM pg_identify_object($1::regclass, $2, 0)", catalog, oid)
	if err != nil {
		return err
	}
	name := named[0][0]
	if o.Kind == sqldb.TableObject {
		// With row security off, the server refuses a query from which a policy would hide rows.
		if err := c.Exec(ctx, "LOCK TABLE "+name, "SET LOCAL row_security = off"); err != nil {
			return err
		}
		if err := sqldb.RequireEmpty(ctx, c, name); err != nil {
			return err
		}
	}
	return c.Exec(ctx, fmt.Sprintf("DROP %s %s", o.Kind, name))
}
