package ddl

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// dropOrder has each kind before those that it may use.
var dropOrder = []sqldb.ObjectKind{
	sqldb.ViewObject, sqldb.ConstraintObject, sqldb.IndexObject, sqldb.TableObject, sqldb.SequenceObject,
	sqldb.DomainObject, sqldb.TypeObject, sqldb.ExtensionObject, sqldb.SchemaObject,
}

// Delete drops objects. One that is still in use is Blocked, so the engine tries it again once others have gone.
func (d *destination) Delete(ctx context.Context, requests []connector.Request) (_ []connector.Result, err error) {
	results := make([]connector.Result, len(requests))
	objects := make([]sqldb.Object, len(requests))
	for i, request := range requests {
		objects[i], results[i].Failure = objectIn(request.Key)
	}
	for _, kind := range dropOrder {
		for i, o := range objects {
			if o.Kind == kind && results[i].Failure == nil && err == nil {
				results[i], err = d.drop(ctx, o, requests[i])
			}
		}
	}
	return results, err
}

func (d *destination) drop(ctx context.Context, o sqldb.Object, request connector.Request) (connector.Result, error) {
	return d.change(ctx, o, func(conn sqldb.Conn, now state) error {
		if !now.found {
			return nil
		}
		if added := receipt(request.Receipt).added(now.parts); len(added) > 0 && !request.Force {
			slices.Sort(added)
			return refused{blocked("it stays, since someone has added to it (%s); --force overrides that", strings.Join(added, ", "))}
		}
		err := asRefusal(ctx, conn.DropObject(ctx, o))
		if _, isRefusal := errors.AsType[refused](err); !isRefusal {
			return err
		}
		if errors.Is(err, sqldb.ErrHasRows) {
			return refused{blocked("it stays, since it still has rows; roll back those of jetferry, and move or delete those of others")}
		}
		return refused{blocked("it stays: %v", err)}
	})
}

func blocked(format string, args ...any) *item.Failure {
	failure := item.Fail(item.Conflict, format, args...)
	failure.Blocked = true
	return failure
}
