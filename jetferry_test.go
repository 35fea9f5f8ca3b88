package jetferry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/connector"
)

// The test binary is also the program "custom", which the transcripts run.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"custom": func() {
		version := cmp.Or(os.Getenv("SHOUT_VERSION"), "v1")
		Main(
			Source("people", newPeople),
			Destination("folder", newFolder),
			Function("shout", version, func(name string) string { return strings.ToUpper(name) + strings.Repeat("!", int(version[1]-'0')) }),
		)
	}})
}

func TestTranscripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		env.Setenv("JETFERRY_LEASE", "2s")
		return nil
	}})
}

type peopleConfig struct {
	Count int                `yaml:"count" default:"3" doc:"How many people there are."`
	After connector.Template `yaml:"after" default:"0" doc:"Leaves out the ids up to this."`
	Fault string             `yaml:"fault" enum:"none nan swallow" default:"none" doc:"How the source misbehaves."`
}

func (*peopleConfig) Doc() string { return "Makes up people." }

func newPeople(config peopleConfig, _ connector.SourceEnv) (connector.Source, error) {
	return config, nil
}

func (c peopleConfig) Read(_ context.Context, q connector.Query, emit func(connector.Row) error) error {
	text, err := c.After.Fill(q, nil)
	if err != nil {
		return err
	}
	after, err := strconv.Atoi(text)
	if err != nil {
		return connector.BadQuery(err)
	}
	// One struct serves all rows, which the engine must not mind.
	var person struct {
		ID    int     `json:"id"`
		Name  string  `json:"name"`
		Big   int64   `json:"big"`
		Score float64 `json:"score"`
	}
	for id := after + 1; id <= c.Count; id++ {
		person.ID, person.Name, person.Big, person.Score = id, fmt.Sprint("p", id), math.MaxInt64, 0.5
		if c.Fault == "nan" && id == 2 {
			person.Score = math.NaN()
		}
		if c.Fault == "swallow" {
			person.ID = min(id, 2)
		}
		if err := emit(connector.Row{Value: &person}); err != nil && c.Fault != "swallow" {
			return err
		}
	}
	return nil
}

type folderConfig struct {
	Path     connector.Path `yaml:"path" required:"the folder to write to" doc:"The folder."`
	Password string         `yaml:"password" secret:"value" doc:"Any password is refused."`
}

func (c *folderConfig) Check() error {
	if filepath.Base(string(c.Path)) == "forbidden" {
		return connector.BadSetting("path", "must name another folder")
	}
	return nil
}

// A folder keeps each value in a file. It kills its process right after change number $KILL_AT.
type folder struct {
	config  folderConfig
	changes atomic.Int32
}

func newFolder(config folderConfig, env connector.Env) (connector.Destination, error) {
	return connector.FromStore(&folder{config: config}, env, connector.StoreOptions{Address: "folder", Timeout: 100 * time.Millisecond})
}

func (f *folder) file(key string) string {
	return filepath.Join(string(f.config.Path), url.PathEscape(key))
}

func (f *folder) Get(_ context.Context, key string) ([]byte, bool, error) {
	if f.config.Password != "" {
		return nil, false, fmt.Errorf("the password %s is wrong", f.config.Password)
	}
	value, err := os.ReadFile(f.file(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return value, true, err
}

func (f *folder) Put(_ context.Context, key string, value []byte) error {
	defer f.changed()
	staged := string(f.config.Path) + "." + url.PathEscape(key)
	if err := os.WriteFile(staged, append([]byte(strings.TrimSpace(string(value))), '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(staged, f.file(key))
}

func (f *folder) Delete(_ context.Context, key string) error {
	defer f.changed()
	return os.RemoveAll(f.file(key))
}

func (f *folder) changed() {
	if fmt.Sprint(f.changes.Add(1)) == os.Getenv("KILL_AT") {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}

func sourceWith[Config any](name string) Option {
	return Source(name, func(Config, connector.SourceEnv) (connector.Source, error) { return nil, errors.ErrUnsupported })
}

func TestFaultyOptionsNameTheirCause(t *testing.T) {
	type untagged struct{ Host string }
	type odd struct {
		Done chan int `yaml:"done"`
	}
	type guessed struct {
		Token string `yaml:"token" secret:"true"`
	}
	type terse struct {
		Host string `yaml:"host" required:"true"`
	}
	for want, options := range map[string][]Option{
		`source "http": that name is taken`:             {sourceWith[struct{}]("http")},
		`source "by": that name is taken`:               {sourceWith[struct{}]("by")},
		`destination "map": that name is taken`:         {Destination("map", newFolder)},
		`source "a b": a name must be`:                  {sourceWith[struct{}]("a b")},
		`source "": a name must be`:                     {sourceWith[struct{}]("")},
		`its settings must be a struct, not *`:          {sourceWith[*peopleConfig]("x")},
		"needs a tag such as `yaml:\"host\"`":           {sourceWith[untagged]("x")},
		"Done: a setting cannot have the type chan int": {sourceWith[odd]("x")},
		`must be secret:"value"`:                        {sourceWith[guessed]("x")},
		`required tag that says what to write`:          {sourceWith[terse]("x")},
		`jq function "f" is registered twice`:           {Function("f", "1", strings.ToUpper), Function("f", "2", strings.ToLower)},
		`jq function "length": jq or jetferry has`:      {Function("length", "1", strings.ToUpper)},
	} {
		_, err := newRegistry(options)
		assert.ErrorContains(t, err, want)
	}
}
