package ddl

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// indexesAtOnce is how many indexes are built side by side.
const indexesAtOnce = 4

// Write runs the statements in order, except that indexes which follow each other are built side by side.
func (d *destination) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := make([]connector.Result, len(requests))
	if err := d.createFile(); err != nil {
		return results, err
	}
	isIndex := func(i int) bool {
		o, _ := objectIn(requests[i].Key)
		return o.Kind == sqldb.IndexObject
	}
	for next := 0; next < len(requests); {
		end := next + 1
		for end < len(requests) && isIndex(next) && isIndex(end) {
			end++
		}
		var group errgroup.Group
		group.SetLimit(min(indexesAtOnce, d.target.Dialect.Traits().MaxWriters))
		for i := next; i < end; i++ {
			group.Go(func() (err error) {
				results[i], err = d.create(ctx, requests[i])
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return results, err
		}
		next = end
	}
	return results, nil
}

// createFile makes an empty file, which is an empty database, unless one is there.
func (d *destination) createFile() error {
	if _, err := os.Stat(d.target.Path); d.target.Path == "" || err == nil {
		// Closing the file would drop the locks that this process holds on it.
		return nil
	}
	file, err := os.OpenFile(d.target.Path, os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return fmt.Errorf("create the database: %w", err)
	}
	return file.Close()
}

func (d *destination) create(ctx context.Context, request connector.Request) (connector.Result, error) {
	def, failure := d.definitionIn(request)
	if failure != nil {
		return connector.Result{Failure: failure}, nil
	}
	earlier := receipt(request.Receipt)
	if request.Current != nil && earlier.contradicts(def) && !request.Force {
		return connector.Result{Failure: item.Fail(item.Conflict, "its statement has changed since jetferry created it; "+
			"roll it back and run again, or alter it yourself and add --force")}, nil
	}
	if request.Current != nil && earlier != "" && !earlier.contradicts(def) {
		return connector.Result{Done: true, Record: request.Key}, nil
	}
	var parts []string
	result, err := d.change(ctx, def.object, func(conn sqldb.Conn, now state) (err error) {
		if now.found && request.Current == nil && !now.unsure {
			return refused{item.Fail(item.Conflict, "someone else has just created it; run again to use it as it is")}
		}
		parts = now.parts
		if !now.found {
			parts, err = run(ctx, conn, def)
		}
		return err
	})
	if result.Done {
		result.Record, result.Receipt = request.Key, string(newReceipt(def, parts))
	}
	return result, err
}

// definitionIn parses a record's statement again, since only the object that its key names would be dropped.
func (d *destination) definitionIn(request connector.Request) (definition, *item.Failure) {
	text, given := request.Record[sqlField].(string)
	if !given && request.Restore {
		return definition{}, item.Fail(item.Rejected, "tracking does not keep statements, so it cannot be put back; put its statement in the file, and run again")
	}
	all, err := parse(text, d.target.Dialect)
	if err != nil || len(all) != 1 || objectText(all[0].object) != request.Key[keyField] {
		return definition{}, item.Fail(item.Mapping, "the field %q does not create %s; give this destination the items of a ddl source as they are", sqlField, item.Preview(request.Key[keyField]))
	}
	return all[0], nil
}

// run runs a definition's statements, and gives the parts of the object that the catalogue then shows.
func run(ctx context.Context, conn sqldb.Conn, def definition) ([]string, error) {
	for _, statement := range def.statements {
		if err := conn.Query(ctx, statement, nil, nil); err != nil {
			return nil, asRefusal(ctx, err)
		}
	}
	parts, found, err := conn.FindObject(ctx, def.object)
	if err == nil && !found {
		err = refused{item.Fail(item.Rejected, "the statement ran, and the catalogue has no %s; another object may have that name", objectText(def.object))}
	}
	return parts, err
}
