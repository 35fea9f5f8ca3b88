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
	// Field holds the text, and Value is that field's, shortened.
	Field string `json:"field"`
	Value string `json:"value"`
	// Source is the part of the expression that was null.
	Source string `json:"source"`
}

// String words the finding and its remedy.
func (n NullText) String() string {
	return fmt.Sprintf(`%q is %s, since %s is null; give that a default, as with // ""`, n.Field, n.Value, n.Source)
}

// NullTexts finds them in a record that Record gave for this input. It runs the expression again if the record has such text.
func (e *Expr) NullTexts(input any, refs Refs, record item.Object) (found []NullText) {
	for _, field := range slices.Sorted(maps.Keys(record)) {
		if !hasNullText(record[field]) && !hasNullText(field) {
			continue
		}
		if given, _ := input.(item.Object); given[field] != nil && reflect.DeepEqual(given[field], record[field]) {
			continue
		}
		var sources []string
		_, err := e.onlyField(field).evaluate(evaluation{input: input, refs: refs, divisor: 1, nulls: &sources}, nil, 1)
		if err == nil && len(sources) > 0 {
			found = append(found, NullText{Field: field, Value: item.Preview(record[field]), Source: item.Shorten(sources[0], 80)})
		}
	}
	return found
}

// onlyField keeps the nulls of other fields from being laid to this one, where the expression can be taken apart.
func (e *Expr) onlyField(field string) *Expr {
	if _, literal := e.Fields(); !literal {
		return e
	}
	narrow, ok := e.narrowed.Load(field)
	if !ok {
		narrow, _ = e.narrowed.LoadOrStore(field, e.Only([]string{field}))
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

// A NullField is a field's first NullText, with the item that had it and the number of such items.
type NullField struct {
	NullText
	Item  string `json:"item"`
	Count int    `json:"count"`
}

// maxNullFields bounds a tally where the fields' names come from the items.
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
