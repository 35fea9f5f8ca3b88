package httpdest

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// encodeForm nests with brackets, as in a[b][0]=c. Null and what is empty become an empty
// value, which is how a form clears a field. Its error continues "the record is …".
func encodeForm(v any) ([]byte, error) {
	fields, ok := v.(item.Object)
	if !ok {
		return nil, fmt.Errorf("%s, but a form needs an object; check `body`", item.Preview(v))
	}
	// JSON has the same limits of size, depth and encoding.
	if _, err := item.Encode(fields); err != nil {
		return nil, err
	}
	form := url.Values{}
	err := addFields(form, "", fields)
	return []byte(form.Encode()), err
}

func addFields(form url.Values, parent string, fields item.Object) error {
	for name, value := range fields {
		if name == "" || strings.ContainsAny(name, "[]") {
			return fmt.Errorf("no form, where the field name %q would reach another field; rename it, or nest objects", name)
		}
		if parent != "" {
			name = parent + "[" + name + "]"
		}
		if err := addValue(form, name, value); err != nil {
			return err
		}
	}
	return nil
}

func addValue(form url.Values, name string, value any) error {
	switch value := value.(type) {
	case item.Object:
		if len(value) == 0 {
			form.Set(name, "")
		}
		return addFields(form, name, value)
	case []any:
		if len(value) == 0 {
			form.Set(name, "")
		}
		for i, element := range value {
			if err := addValue(form, name+"["+strconv.Itoa(i)+"]", element); err != nil {
				return err
			}
		}
	default:
		encoded, isNumber := item.NumberText(value)
		if !isNumber {
			encoded = text(value)
		}
		form.Set(name, encoded)
	}
	return nil
}
