package httpdest

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// List implements connector.Lister.
func (d *destination) List(ctx context.Context, each func(key item.Object) error) error {
	settings := d.settings.List
	if settings == nil {
		return connector.NotListable("add `list` under http to say how its records are listed")
	}
	o, j := pagedOperation{newOperation("list", &settings.Operation, nil, 0), settings.Paginate, settings.MaxPages}, &job{}
	whyCut, err := d.eachPage(ctx, j, o, item.Object{}, func(records []item.Object) error {
		for _, record := range records {
			key := pick(record, d.traits.Key)
			if key == nil {
				return fmt.Errorf("list gave a record with no %s; set list.items and list.record so that they give the key", strings.Join(d.traits.Key, ", "))
			}
			if err := each(key); err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err != nil || j.result.Unfinished():
		return cmp.Or(err, ctx.Err())
	case j.result.Failure != nil:
		return j.result.Failure
	case whyCut != "":
		return fmt.Errorf("list has more pages than were read; %s", whyCut)
	}
	return nil
}
