package mapping

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/jetferry/jetferry/internal/item"
)

// A NullText is a null that jq wrote into a record as the text "null".
type NullText struct {
	// Field is the field that has the text, and Value is its value, shortened.
	Field string `json:"field"`
	Value string `json:"value"`
	// Source is the part of the expression that was null.
	Source string `json:"source"`
}

// String describes the finding and its remedy.
func (n NullText) String() string {
	return fmt.Sprintf(`%q is %s, since %s is null; give that a default, as with // ""`, n.Field, n.Value, n.Source)
}

// NullTexts finds the nulls that became text in a record, which Record gave for this input.
// It runs the expression again, but only if the record has the text "null".
func (e *Expr) NullTexts(input any, refs Refs, record item.Object) (found []NullText) {
	for _, field := range slices.Sorted(maps.Keys(record)) {
		if !hasNullText(record[field]) && !hasNullText(field) {
			continue
		}
		given, _ := input.(item.Object)
		if copied := given[field] != nil && reflect.DeepEqual(given[field], record[field]); copied {
			continue
		}
		var sources []string
		_, err := e.onlyField(field).evaluate(evaluation{input: input, refs: refs, limitDivisor: 1, nulls: &sources}, nil, 1)
		if err == nil && len(sources) > 0 {
			found = append(found, NullText{Field: field, Value: item.Preview(record[field]), Source: item.Shorten(sources[0], 80)})
		}
	}
	return found
}

// onlyField narrows an object literal to one field, so that the nulls of other fields are not reported for it.
func (e *Expr) onlyField(field string) *Expr {
	if _, literal := e.Fields(); !literal {
		return e
	}
	narrow, ok := e.byField.Load(field)
	if !ok {
		narrow, _ = e.byField.LoadOrStore(field, e.Only([]string{field}))
	}
	return narrow.(*Expr)
}

func hasNullText(v any) bool {
	switch v := v.(type) {
	case string:
		return strings.Contains(strings.ToLower(v), "null")
	case []any:
		return slices.ContainsFunc(v, hasNullText)
	case item.Object:
		for name, field := range v {
			if hasNullText(name) || hasNullText(field) {
				return true
			}
		}
	}
	return false
}

// A NullTally counts the findings of NullTexts by field. It is safe for concurrent use.
type NullTally struct {
	mu     sync.Mutex
	fields []NullField
}

// A NullField is the first NullText of a field, the item that had it, and how many items had one.
type NullField struct {
	NullText
	Item  string `json:"item"`
	Count int    `json:"count"`
}

// maxNullFields bounds a tally, since the names of fields may come from the items.
const maxNullFields = 20

// Add counts what was found of one item.
func (t *NullTally) Add(item string, found []NullText) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, text := range found {
		if i := slices.IndexFunc(t.fields, func(f NullField) bool { return f.Field == text.Field }); i >= 0 {
			t.fields[i].Count++
		} else if len(t.fields) < maxNullFields {
			t.fields = append(t.fields, NullField{text, item, 1})
		}
	}
}

// Fields lists the fields by name.
func (t *NullTally) Fields() []NullField {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(slices.Values(t.fields), func(a, b NullField) int { return strings.Compare(a.Field, b.Field) })
}
