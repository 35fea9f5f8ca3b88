package httpdest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

// A receipt is what tracking keeps of a write that no read shows. It holds no credentials.
type receipt struct {
	// Fields has the values that the create's URL and headers took, and those that name the file.
	Fields item.Object
	// Bytes is the receipt of package content for the file, and Place a hash of the values that named it.
	Bytes, Place string
	// Parts names the fields that a multipart create is known to take, since `map` gave them.
	Parts []string
}

// partSeparator is in the name of no field of a form.
const partSeparator = "]"

func (r receipt) encode() string {
	if len(r.Fields) == 0 && r.Bytes == "" {
		return ""
	}
	parts := []any{r.Fields}
	if r.Bytes != "" {
		parts = append(parts, r.Bytes, r.Place, strings.Join(r.Parts, partSeparator))
	}
	encoded, _ := item.Encode(parts) // The values came from JSON.
	return string(encoded)
}

// decodeReceipt returns the zero receipt for an empty text.
func decodeReceipt(encoded string) (r receipt) {
	if encoded == "" {
		return r
	}
	v, _ := item.Decode([]byte(encoded))
	parts, _ := v.([]any)
	parts = append(parts, nil, nil, nil, nil)
	r.Fields, _ = parts[0].(item.Object)
	r.Bytes, r.Place = text(parts[1]), text(parts[2])
	if names := text(parts[3]); names != "" {
		r.Parts = strings.Split(names, partSeparator)
	}
	return r
}

// receiptOf returns the receipt of a job's record, without that of its bytes.
func (d *destination) receiptOf(j *job) (r receipt) {
	if len(d.roles.placing) == 0 && d.fetcher == nil {
		return r
	}
	maker, values := cmp.Or(d.creator, d.updater), j.values
	r.Fields, r.Parts = item.Object{}, j.kept.Parts
	if maker.Format == MultipartBody && !j.Restore {
		r.Parts = union(r.Parts, slices.Sorted(maps.Keys(j.Record)))
	}
	maps.Copy(r.Fields, template.PublicValues(maker.URL, values))
	for name, header := range maker.Headers {
		template.AddPublicValues(r.Fields, name, header, values)
	}
	if d.fetcher != nil {
		template.AddPublicValues(r.Fields, "", d.settings.Content.Name+d.settings.Content.Type, values)
		// A field that also locates the file is kept only as far as the fetcher allows.
		r.Fields = overlay(omit(r.Fields, d.fetcher.Fields()), d.fetcher.Address(values))
		r.Place = item.HashText(d.fetcher.Describe() + joinFields(values, d.fetcher.Fields())).String()[:12]
	}
	return r
}

// noteReceipt gives a job that was written, or accepted, the receipt of what it sent.
func (d *destination) noteReceipt(j *job) {
	if !j.ok() && j.result.Task == "" {
		return
	}
	r := d.receiptOf(j)
	r.Bytes = j.uploaded
	if j.uploaded == "" {
		r.Bytes, r.Place = j.kept.Bytes, j.kept.Place
	}
	j.result.Receipt = r.encode()
}
