package batch

import (
	"bytes"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// remember keeps in a record the fields that `remember` lists, as the destination has shown them.
func (c *change) remember(r *tracking.Record, stored item.Object) {
	var values []byte
	if names := c.target.Def.Remember; len(names) > 0 {
		picked := item.Object{}
		for _, name := range names {
			picked[name] = stored[name]
		}
		values, _ = item.Encode(picked) // The destination gave them as JSON.
	}
	if c.step.Prior != nil && !bytes.Equal(values, r.Remembered) {
		r.Revised = c.run.Number
	}
	r.Remembered = values
}
