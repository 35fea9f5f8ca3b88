package httpdest

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Compare implements connector.Comparer.
func (d *destination) Compare(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results, err := d.Read(ctx, requests)
	// A form has no other way to send null.
	nullIsEmpty := d.updater.Format.isForm() || d.creator != nil && d.creator.Format.isForm()
	for i, result := range results {
		if requests[i].Key == nil && d.finder == nil {
			results[i] = connector.Result{Failure: item.Fail(item.Rejected, "no tracking has its key, and there is no way to look for it; add find under http")}
		}
		if result.Record == nil {
			continue
		}
		for name, sent := range requests[i].Record {
			// A reply need not repeat the key.
			unshownKey := result.Record[name] == nil && slices.Contains(d.traits.Key, name)
			if !unshownKey && !showsExactly(result.Record, name, sent, nullIsEmpty) {
				results[i].Differing = append(results[i].Differing, name)
			}
		}
	}
	return results, err
}

// showsExactly is tracking.Shows, without what that lets an API make of a value that it has just been sent.
func showsExactly(record item.Object, name string, sent any, nullIsEmpty bool) bool {
	stored, present := record[name]
	return tracking.Shows(record, name, sent) && (!present || keepsValue(sent, stored, nullIsEmpty))
}

// keepsValue takes two equivalent values. It tells null from an empty value, and the text "1.10" from "1.1".
func keepsValue(sent, stored any, nullIsEmpty bool) bool {
	if tracking.Empty(sent) && nullIsEmpty {
		return true
	}
	switch sent := sent.(type) {
	case nil:
		return stored == nil
	case []any:
		list, isList := stored.([]any)
		return isList && slices.EqualFunc(sent, list, func(a, b any) bool { return keepsValue(a, b, nullIsEmpty) })
	case item.Object:
		object, same := stored.(item.Object)
		for name, member := range sent {
			value, present := object[name]
			same = same && (!present || keepsValue(member, value, nullIsEmpty))
		}
		return same
	case string:
		if text, isText := stored.(string); isText {
			return text == sent || isTime(sent)
		}
		return sent != ""
	}
	return true
}

// isTime tells a time from the other texts that have several spellings, which are numbers and truth values.
func isTime(text string) bool { return len(text) > 4 && text[4] == '-' }
