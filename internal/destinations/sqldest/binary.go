package sqldest

import (
	"fmt"
	"regexp"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A binaryField is what is known of the untyped text that goes into a binary column.
type binaryField struct {
	// encoded says that the mapping makes base64 for it.
	encoded bool
	// counterexample is a value of this field that is not base64. It suggests that the others are not either.
	counterexample string
}

var base64Format = regexp.MustCompile(`@base64\b`)

// mapsToBase64 reports whether the mapping of a field uses @base64, or takes a key from `ref`, which gives bytes as base64.
func (d *destination) mapsToBase64(name string) bool {
	own := d.env.Map.Only([]string{name})
	return len(own.Targets()) > 0 || base64Format.MatchString(own.String())
}

// isArrayText reports whether a value is the text of a whole array, and so not base64 itself.
func (f *field) isArrayText(mapped any) bool {
	_, isText := mapped.(string)
	return isText && f.Kind == sqldb.Array
}

// isUntyped is also true of a string in a JSON column, which may hold bytes as any JSON does.
func isUntyped(typeName string) bool { return typeName == "" || typeName == string(sqldb.ClassJSON) }

// convertBinary takes untyped text for base64, unless there is a sign that it is plain text.
func (f *field) convertBinary(mapped any, o *origins) (any, error) {
	var doubt string
	converted, err := f.Convert(mapped, func(text string) string {
		name, fromItem := o.of(text)
		switch {
		case !isUntyped(name) || sqldb.IsEscapedHex(text):
		case !fromItem && f.binary.encoded:
			return string(sqldb.ClassBytes)
		case !fromItem && o.Types != "":
			doubt = "the mapping has computed it, so it could be base64 or plain text"
		case f.binary.counterexample != "":
			doubt = fmt.Sprintf("it could be base64, but another item has %s there, which is not", f.binary.counterexample)
		}
		return name
	}, "")
	if err == nil && doubt != "" {
		return nil, f.CannotTake(mapped, f.NeedsEncoding(doubt))
	}
	return converted, err
}

func (v *conversion) Surveyed() (names []string) {
	for _, f := range v.fields {
		if f.binary != nil {
			names = append(names, f.Name)
		}
	}
	return names
}

func (v *conversion) Survey(record item.Object, from item.Typed) (guesses bool) {
	o := v.originsOf(from)
	for i := range v.fields {
		if f := &v.fields[i]; f.binary != nil && !f.isArrayText(record[f.Name]) {
			guesses = f.binary.survey(record[f.Name], &o) || guesses
		}
	}
	return guesses
}

// survey records a counterexample, and reports whether the value would be taken for base64 on a guess.
func (b *binaryField) survey(mapped any, o *origins) (guesses bool) {
	switch mapped := mapped.(type) {
	case string:
		name, fromItem := o.of(mapped)
		if b.counterexample != "" || !isUntyped(name) {
			return false
		}
		if !sqldb.IsEncodedBytes(mapped) {
			b.counterexample = item.Preview(mapped)
			return false
		}
		return mapped != "" && !sqldb.IsEscapedHex(mapped) && (fromItem || !b.encoded)
	case []any:
		for _, element := range mapped {
			guesses = b.survey(element, o) || guesses
		}
	}
	return guesses
}
