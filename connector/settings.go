package connector

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/template"
)

// A ConfigChecker is a settings struct, or one nested in it, with rules that its tags cannot state.
type ConfigChecker interface {
	// Check runs once the struct is filled, and may complete it. It does no I/O.
	// An error from [BadSetting] is shown at the line of its key.
	Check() error
}

// A Documented settings struct gives its connector's description in the schema.
type Documented interface {
	// Doc says in one sentence what the connector does.
	Doc() string
}

// A SettingError blames one key of a settings struct.
type SettingError struct{ Key, Message string }

func (e *SettingError) Error() string { return e.Key + " " + e.Message }

// BadSetting makes a SettingError. The message follows the key, as in
// BadSetting("port", "must be below 65536").
func BadSetting(key, format string, args ...any) error {
	return &SettingError{Key: key, Message: fmt.Sprintf(format, args...)}
}

// An Expr is a setting that holds a jq expression. Declare it as *Expr. Its method
// One(input any, variables ...any) (any, error) runs it.
type Expr = mapping.Expr

// A Path is a setting that names a file or a folder. One that is written as a relative path
// starts at the definition's folder, and is absolute by the time the connector is built.
type Path string

// Resolve makes a path absolute, starting at dir.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// A Template is a setting of a source that may hold placeholders: {since} in an incremental
// migration, {key} or {keys} in a join, or a parent's field in a source of children.
type Template string

// Fill puts the query's values in place of the placeholders. Each value goes through escape, such
// as [net/url.QueryEscape], so that it stays text. With a nil escape, values go in as they are.
// Read should return its error as it is.
func (t Template) Fill(q Query, escape func(string) string) (string, error) {
	if escape == nil {
		escape = func(value string) string { return value }
	}
	filled, err := template.Fill(string(t), q.Values, escape)
	return filled, BadQuery(err)
}

// A Rate is a setting such as 20/s. Its value is the time between requests, and zero for no limit.
type Rate time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) error {
	number, unit, _ := strings.Cut(string(text), "/")
	n, err := strconv.Atoi(strings.TrimSpace(number))
	period := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}[strings.TrimSpace(unit)]
	if err != nil || n < 1 || period == 0 {
		return errors.New("it must be like 20/s, 600/m or 1000/h")
	}
	*r = Rate(period / time.Duration(n))
	return nil
}
