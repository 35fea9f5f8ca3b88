package mapping

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// maxArguments is gojq's limit.
const maxArguments = 30

// A Function is a Go function that a program adds to jq.
type Function struct {
	Name string
	// Version must change whenever the function's results do.
	Version string
	fn      reflect.Value
}

// NewFunction makes a jq function of fn. The first parameter of fn takes jq's input, and the others take the
// arguments. It returns T or (T, error), and must be safe for concurrent use.
//
// Values are copied in and out as JSON, so structs go by their JSON tags. A value that would not arrive exactly
// fails the call. Null needs a pointer, map, slice or any, and a number in an any is a json.Number.
// A nil slice or map is returned as an empty one.
func NewFunction(name, version string, fn any) (Function, error) {
	f := Function{Name: name, Version: version, fn: reflect.ValueOf(fn)}
	if err := f.validate(); err != nil {
		return Function{}, fmt.Errorf("jq function %q: %w", name, err)
	}
	return f, nil
}

func (f Function) validate() error {
	switch {
	case !isFunctionName(f.Name):
		return errors.New("the name must be a letter followed by letters, digits or _, and not a keyword of jq")
	case slices.Contains(builtinNames(), f.Name):
		return errors.New("jq or jetferry has a function of that name; choose another")
	case strings.TrimSpace(f.Version) == "":
		return errors.New(`the version is empty; give one such as "v1", and change it whenever the results change`)
	case f.fn.Kind() != reflect.Func || f.fn.IsNil():
		return errors.New("it needs a Go function, such as a func(string) string")
	}
	t, errorType := f.fn.Type(), reflect.TypeFor[error]()
	returnsValue := t.NumOut() > 0 && t.Out(0) != errorType
	returnsOnlyValue := t.NumOut() == 1 || t.NumOut() == 2 && t.Out(1) == errorType
	switch {
	case t.NumIn() == 0:
		return fmt.Errorf("%s needs a first parameter, for jq's input", t)
	case t.IsVariadic() || f.arguments() > maxArguments:
		return fmt.Errorf("%s must take a fixed number of arguments, at most %d", t, maxArguments)
	case !returnsValue || !returnsOnlyValue:
		return fmt.Errorf("%s must return a value, or a value and an error", t)
	}
	for _, part := range append(slices.Collect(t.Ins()), t.Out(0)) {
		if !holdsJSON(part) {
			return fmt.Errorf("%s cannot hold a JSON value", part)
		}
	}
	return nil
}

// isFunctionName refuses a leading _ too, since jq and jetferry keep those names for themselves.
func isFunctionName(name string) bool {
	if !bareName.MatchString(name) || name[0] == '_' {
		return false
	}
	query, err := gojq.Parse(name)
	return err == nil && syntax.IsBare(query, gojq.TermTypeFunc)
}

// builtinNames lists the functions of jq and jetferry. jq's `builtins` lacks ref and stored, which are written in jq.
var builtinNames = sync.OnceValue(func() []string {
	code, _ := gojq.Compile(syntax.Call("builtins"), functions(nil)...) // A constant query compiles.
	signatures, _ := code.Run(nil).Next()
	names := []string{"ref", "stored"}
	for _, signature := range signatures.([]any) {
		name, _, _ := strings.Cut(signature.(string), "/")
		names = append(names, name)
	}
	return names
})

func (f Function) arguments() int { return f.fn.Type().NumIn() - 1 }

// bind gives the function to the code that e runs.
func (f Function) bind(e *evaluation) gojq.CompilerOption {
	return define(f.Name, f.arguments(), f.arguments(), func(input any, args []any) (any, error) {
		values := slices.Concat([]any{input}, args)
		for _, v := range values {
			if err := e.checkWhole(v); err != nil {
				return nil, err
			}
		}
		return f.call(values)
	})
}

// call takes jq's input and then the arguments.
func (f Function) call(values []any) (result any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = textError(fmt.Sprint("panic: ", cause))
		}
	}()
	params := make([]reflect.Value, len(values))
	for i, v := range values {
		params[i], err = toGo(v, f.fn.Type().In(i))
		if err != nil {
			return nil, fmt.Errorf("%s is %s: %w", parameterName(i), item.Preview(v), err)
		}
	}
	results := f.fn.Call(params)
	if len(results) == 2 && !results[1].IsNil() {
		return nil, textError(results[1].Interface().(error).Error())
	}
	result, err = FromGo(results[0].Interface())
	if err != nil {
		return nil, fmt.Errorf("the result is not JSON: %w", err)
	}
	return result, nil
}

// textError keeps only the text of a function's failure. A wrapped error such as context.Canceled could end the
// whole run, and `catch` can put the text into a record.
func textError(text string) error { return errors.New(strings.ToValidUTF8(text, "\uFFFD")) }

func parameterName(i int) string {
	if i == 0 {
		return "the input"
	}
	return fmt.Sprint("argument ", i)
}
