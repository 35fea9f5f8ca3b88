package mapping

import (
	"cmp"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

var (
	toGoOptions   = json.WithUnmarshalers(json.UnmarshalFromFunc(unmarshalExactly))
	fromGoOptions = json.WithMarshalers(json.MarshalToFunc(marshalNumber))
)

// toGo copies a jq value into a new Go value of type t.
func toGo(v any, t reflect.Type) (reflect.Value, error) {
	data, err := item.Encode(v)
	if err != nil {
		return reflect.Value{}, err
	}
	target := reflect.New(t)
	err = json.Unmarshal(data, target.Interface(), toGoOptions)
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		// The library varies its own wording on purpose, and failures are grouped by their text.
		cause := fmt.Sprint("does not fit the Go type ", mismatch.GoType)
		if mismatch.Err != nil {
			cause += ": " + mismatch.Err.Error()
		}
		err = fmt.Errorf("%s %s", place(mismatch.JSONPointer), cause)
	}
	return target.Elem(), err
}

// FromGo copies a Go value into a jq value.
func FromGo(v any) (any, error) {
	data, err := json.Marshal(v, fromGoOptions)
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		err = cmp.Or(mismatch.Err, fmt.Errorf("the Go type %s has no JSON form", mismatch.GoType))
	}
	if err != nil {
		return nil, err
	}
	return item.Decode(data)
}

func place(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "it"
	}
	return "its " + string(pointer)
}

// inexact says that a value would change in the target's type.
func inexact(target reflect.Value, reason string) error {
	return &json.SemanticError{GoType: target.Type(), Err: errors.New(reason)}
}

// unmarshalExactly handles the values that the library would change quietly: null, which it turns into a zero,
// and numbers, which it rounds. It leaves the others to the library.
func unmarshalExactly(dec *jsontext.Decoder, pointer any) error {
	target := reflect.ValueOf(pointer).Elem()
	kind := dec.PeekKind()
	switch {
	case kind == 'n' && !holdsNull(target.Type()):
		return inexact(target, "null needs a pointer")
	case kind != '0' && target.Type() == reflect.TypeFor[jsonv1.Number]():
		return inexact(target, "a number is needed")
	case kind != '0' || !takesNumber(target):
		return errors.ErrUnsupported
	}
	digits, err := dec.ReadValue()
	if err != nil {
		return err
	}
	return setNumber(target, jsonv1.Number(digits))
}

func holdsNull(t reflect.Type) bool {
	kind := t.Kind()
	return kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice
}

func holdsJSON(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return false
	case reflect.Interface:
		return t.NumMethod() == 0
	default:
		return true
	}
}

// takesNumber reports whether setNumber can set the target. A type that decodes itself is left to do so.
func takesNumber(target reflect.Value) bool {
	switch target.Addr().Interface().(type) {
	case *any, *jsonv1.Number:
		return true
	case json.Unmarshaler, json.UnmarshalerFrom:
		return false
	}
	return target.CanInt() || target.CanUint() || target.CanFloat()
}

func setNumber(target reflect.Value, number jsonv1.Number) error {
	if kind := target.Kind(); kind == reflect.Interface || kind == reflect.String {
		target.Set(reflect.ValueOf(number))
		return nil
	}
	d, err := decimalOf(number)
	if err != nil {
		return inexact(target, "the number is out of range")
	}
	// Without its trailing zeros, 2.0 parses as an integer.
	d.Reduce(d)
	digits, bits := string(numberOf(d)), target.Type().Bits()
	switch {
	case target.CanInt():
		var n int64
		n, err = strconv.ParseInt(digits, 10, bits)
		target.SetInt(n)
	case target.CanUint():
		var n uint64
		n, err = strconv.ParseUint(digits, 10, bits)
		target.SetUint(n)
	default:
		var n float64
		n, err = strconv.ParseFloat(digits, bits)
		target.SetFloat(n)
		if err == nil && strconv.FormatFloat(n, 'f', -1, bits) != digits {
			return inexact(target, "the number would lose digits, which json.Number keeps")
		}
	}
	switch {
	case err == nil:
		return nil
	case d.Exponent < 0 && !target.CanFloat():
		return inexact(target, "the number is not whole")
	}
	return inexact(target, "the number is out of range")
}

// marshalNumber writes a json.Number as a number, where the library would write a string.
func marshalNumber(enc *jsontext.Encoder, number jsonv1.Number) error {
	value := jsontext.Value(number)
	if value.Kind() != '0' || !value.IsValid() {
		return fmt.Errorf("json.Number(%q) is not a number", item.Shorten(string(number), 80))
	}
	return enc.WriteValue(value)
}
