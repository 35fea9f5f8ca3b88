package definition

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// Database declares the keys of `database`, which is short for a migration for each table and two for the schema.
// It is never filled. expandDatabase writes those migrations out, and they are decoded like any other.
type Database struct {
	From   string            `yaml:"from" required:"the source's URL, such as ${SOURCE_URL}" doc:"The database to read, from one snapshot."`
	To     string            `yaml:"to" required:"the destination's URL, such as ${DESTINATION_URL}" doc:"The database to write."`
	Before string            `yaml:"before" doc:"A SQL file that runs before the tables are loaded, as the migration <schema-before>."`
	After  string            `yaml:"after" doc:"A SQL file that runs once they are loaded, as the migration <schema-after>."`
	Tables map[string]*Table `yaml:"tables" required:"name at least one, as in actor: {key: actor_id}" doc:"The tables, each under the name of its migration."`
}

// Table declares the keys of one table. The tag `under` says where a key goes in the migration, with the same name.
type Table struct {
	Key         []string          `yaml:"key" choice:"one" under:"destination" doc:"The columns that name a row."`
	Keyless     bool              `yaml:"keyless" choice:"one" under:"reader,writer" doc:"Says that no columns name a row."`
	From        string            `yaml:"from" default:"~the migration's name" doc:"The table to read."`
	To          string            `yaml:"to" default:"~the migration's name" doc:"The table to write."`
	Query       string            `yaml:"query" under:"reader" doc:"One SELECT, in place of <from>."`
	Identity    *mapping.Expr     `yaml:"identity" default:"~the fields of <key>, or the row's hash" under:"migration" doc:"As in a migration. It is needed where <map> renames the key."`
	Where       *mapping.Expr     `yaml:"where" under:"migration" doc:"As in a migration."`
	DependsOn   []string          `yaml:"depends_on" under:"migration" doc:"As in a migration."`
	Incremental *Incremental      `yaml:"incremental" under:"migration" doc:"As in a migration."`
	RowSecurity bool              `yaml:"row_security" under:"reader" doc:"As in a <sql> source."`
	Map         *mapping.Expr     `yaml:"map" under:"destination" doc:"As in a destination."`
	Match       []string          `yaml:"match" under:"destination" doc:"As in a destination."`
	Existing    Existing          `yaml:"existing" enum:"update keep fail" under:"destination" doc:"As in a destination."`
	Owned       bool              `yaml:"owned" under:"destination" doc:"As in a destination."`
	Generated   bool              `yaml:"generated" under:"writer" doc:"As in a <sql> destination."`
	Filled      []string          `yaml:"filled" under:"writer" doc:"As in a <sql> destination."`
	GroupBy     *mapping.Expr     `yaml:"group_by" default:"~what <map> and <where> give" under:"reader" doc:"As in a <sql> source."`
	Checks      string            `yaml:"checks" enum:"during after" under:"writer" doc:"As in a <sql> destination."`
	Bytes       map[string]string `yaml:"bytes" under:"writer" doc:"As in a <sql> destination."`
}

// The names of the migrations that `before` and `after` stand for.
const (
	SchemaBefore = "schema-before"
	SchemaAfter  = "schema-after"
)

// expandDatabase gives the migrations that `database` stands for.
func (r Registry) expandDatabase(database *node) (migrations []pair, _ error) {
	if err := r.checkKeys(database, reflect.TypeFor[Database](), "database"); err != nil {
		return nil, err
	}
	tables := database.get("tables")
	if len(tables.pairs) == 0 {
		return nil, errorAt(tables.line, "database.tables needs a line for each table, as in actor: {key: actor_id}")
	}
	first := &node{kind: listNode, line: tables.line}
	if file := database.get("before"); file.kind != nullNode {
		migrations = append(migrations, pair{SchemaBefore, file.line, schemaMigration(database, file, first)})
		first = &node{kind: listNode, line: file.line, items: []*node{file.scalar(SchemaBefore)}}
	}
	all := &node{kind: listNode, line: tables.line}
	var errs []error
	for _, table := range tables.pairs {
		if err := r.checkKeys(table.value, reflect.TypeFor[Table](), "database.tables."+table.key); err != nil {
			errs = append(errs, err)
			continue
		}
		migrations = append(migrations, pair{table.key, table.line, r.tableMigration(database, table, first)})
		all.items = append(all.items, table.value.scalar(table.key))
	}
	if file := database.get("after"); file.kind != nullNode {
		migrations = append(migrations, pair{SchemaAfter, file.line, schemaMigration(database, file, all)})
	}
	return migrations, errors.Join(errs...)
}

// checkKeys checks which keys are written. Their values are checked once they stand in a migration.
func (r Registry) checkKeys(n *node, settings reflect.Type, path string) error {
	if n.kind != mapNode && n.kind != nullNode {
		return errorAt(n.line, "%s must hold settings, as `key: value` lines", path)
	}
	fields := r.Keys(settings)
	var errs []error
	for _, p := range n.pairs {
		if !slices.Contains(keysOf(fields), p.key) {
			errs = append(errs, unknownKey(p, path, keysOf(fields)))
		}
	}
	for _, field := range fields {
		if remedy, required := field.Tag.Lookup("required"); required && n.get(KeyOf(field)).kind == nullNode {
			errs = append(errs, errorAt(n.line, "%s needs %q: %s", path, KeyOf(field), remedy))
		}
	}
	if errs != nil {
		return errors.Join(errs...)
	}
	return checkChoice(n, reflect.Value{}, fields, path, false)
}

func schemaMigration(database, file, dependsOn *node) *node {
	url := database.get("to")
	// One batch at a time keeps the statements in order.
	destination := file.object().with("existing", file.scalar(string(Keep))).with("concurrency", file.scalar("1")).
		with("ddl", file.object().with("url", url))
	return file.object().
		with("source", file.object().with("ddl", file.object().with("path", file).with("url", url))).
		with("identity", file.scalar(".object")).
		with("depends_on", dependsOn).
		with("destinations", file.object().with("db", destination))
}

func (r Registry) tableMigration(database *node, table pair, first *node) *node {
	written := table.value
	tableName := func(key string) *node {
		if name := written.get(key); name.kind != nullNode {
			return name
		}
		return written.scalar(table.key)
	}
	reader := written.object().with("url", database.get("from")).with("snapshot", written.scalar("true"))
	if written.get("query").kind == nullNode || written.get("from").kind != nullNode {
		reader.with("table", tableName("from"))
	}
	writer := written.object().with("url", database.get("to")).with("table", tableName("to"))
	destination := written.object().with("sql", writer)
	migration := written.object().
		with("source", written.object().with("sql", reader)).
		with("identity", written.scalar(identityOf(written.get("key").asList()))).
		with("destinations", written.object().with("db", destination))
	if written.get("keyless").kind != nullNode {
		migration.with("identity", written.scalar(fmt.Sprintf(".[%q]", item.RowField)))
		if groupBy := r.groupingOf(written); groupBy != "" {
			reader.with("group_by", written.scalar(groupBy))
		}
	}

	places := map[string]*node{"migration": migration, "reader": reader, "destination": destination, "writer": writer}
	for _, field := range r.Keys(reflect.TypeFor[Table]()) {
		value := written.get(KeyOf(field))
		for place := range strings.SplitSeq(field.Tag.Get("under"), ",") {
			if place != "" && value.kind != nullNode {
				places[place].with(KeyOf(field), value)
			}
		}
	}
	dependsOn := written.get("depends_on")
	return migration.with("depends_on", &node{kind: listNode, line: dependsOn.line, items: slices.Concat(first.items, dependsOn.asList())})
}

// groupingOf gives jq by which the rows of a keyless table that `map` makes one record of count as copies.
// It gives none where the source cannot evaluate `map`, or sees only some rows. Such rows then fail as a collision.
func (r Registry) groupingOf(table *node) string {
	if table.get("map").kind != scalarNode || table.get("incremental").kind != nullNode {
		return ""
	}
	// An expression may end in a comment.
	text := "(" + table.get("map").text + "\n)"
	if where := table.get("where"); where.kind == scalarNode {
		text += ", ((" + where.text + "\n) | not)"
	}
	// The fault of an expression is reported where it is written.
	if expr, err := (mapping.Scope{Functions: r.Functions}).Compile(text); err != nil || len(expr.Targets()) > 0 {
		return ""
	}
	return text
}

var plainField = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// identityOf gives jq that names a row by its key. A key may be empty or a boolean, which an identity may not.
func identityOf(key []*node) string {
	parts := make([]string, len(key))
	for i, column := range key {
		field := "." + column.text
		if !plainField.MatchString(column.text) {
			quoted, _ := item.Encode(column.text) // The definition is UTF-8.
			field = fmt.Sprintf(".[%s]", quoted)
		}
		parts[i] = fmt.Sprintf(`if %s == "" or %[1]s == true or %[1]s == false then %[1]s | tojson else %[1]s end`, field)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
