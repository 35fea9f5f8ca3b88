package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// An app is what all commands share: the common flags, the definition and the connection.
type app struct {
	program  string
	console  *console
	registry definition.Registry
	// started says that the command line was understood.
	started bool

	config    string
	nats      broker.Options
	lease     time.Duration
	queueSize byteSize
	logFormat string
	listen    string
	json      bool

	file *definition.File
	plan plan
	node *coord.Node
}

// envAnnotation is the annotation of a flag that names its environment variable.
const envAnnotation = "env"

// fromEnv lets an environment variable set a flag. The variable is read after parsing,
// so that --help never shows a secret as a default.
func fromEnv(flags *pflag.FlagSet, name, variable string) {
	flag := flags.Lookup(name)
	flag.Usage += " [$" + variable + "]"
	flag.Annotations = map[string][]string{envAnnotation: {variable}}
}

func (a *app) addCommonFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	text := func(target *string, name, variable, value, usage string) {
		flags.StringVar(target, name, value, usage)
		fromEnv(flags, name, variable)
	}
	flags.StringVarP(&a.config, "config", "c", "jetferry.yaml", "the definition")
	fromEnv(flags, "config", "JETFERRY_CONFIG")
	text(&a.nats.URL, "nats", "NATS_URL", "", "NATS servers, separated by commas; without one, a server is embedded")
	text(&a.nats.StateDir, "state", "JETFERRY_STATE", "", "the embedded server's folder (default .jetferry beside the definition)")
	text(&a.nats.Namespace, "namespace", "JETFERRY_NAMESPACE", "jetferry", "the prefix of all streams and subjects")
	text(&a.nats.Creds, "creds", "NATS_CREDS", "", "NATS credentials file")
	text(&a.nats.NKey, "nkey", "NATS_NKEY", "", "NATS NKey seed file")
	text(&a.nats.Token, "token", "NATS_TOKEN", "", "NATS token")
	text(&a.nats.User, "user", "NATS_USER", "", "NATS user")
	text(&a.nats.Password, "password", "NATS_PASSWORD", "", "NATS password")
	text(&a.nats.CA, "tlsca", "NATS_CA", "", "CA certificate file for NATS")
	text(&a.nats.Cert, "tlscert", "NATS_CERT", "", "client certificate file for NATS")
	text(&a.nats.Key, "tlskey", "NATS_KEY", "", "client key file for NATS")
	text(&a.logFormat, "log-format", "JETFERRY_LOG_FORMAT", "text", "text or json")
	flags.IntVar(&a.nats.Replicas, "replicas", 1, "copies of each stream in a NATS cluster")
	fromEnv(flags, "replicas", "JETFERRY_REPLICAS")
	flags.DurationVar(&a.lease, "lease", 10*time.Second, "how long a silent replica keeps its batches")
	fromEnv(flags, "lease", "JETFERRY_LEASE")
	flags.Var(&a.queueSize, "queue-size", "size limit of the work queue; 512MiB when it is created")
	fromEnv(flags, "queue-size", "JETFERRY_QUEUE_SIZE")
	flags.BoolVar(&a.json, "json", false, "print JSON on standard output")
}

// action wraps a command's work with what comes before and after every one.
func (a *app) action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		if err := a.applyEnvironment(cmd); err != nil {
			return err
		}
		a.started = true
		a.console.start(a.logFormat == "json")
		if a.file, err = a.registry.Load(a.config); err != nil {
			return err
		}
		if a.plan.stage.Show < 0 || a.plan.stage.Show > 0 && !a.plan.wanted {
			return usagef("--show goes with --plan, and must be 0 or more")
		}
		defer a.close()
		done := a.useState(a.file)
		defer done()
		return work(cmd.Context(), args)
	}
}

func (a *app) applyEnvironment(cmd *cobra.Command) error {
	var faults []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[envAnnotation] {
			if value := os.Getenv(variable); value != "" && !flag.Changed {
				if err := cmd.Flags().Set(flag.Name, value); err != nil {
					faults = append(faults, fmt.Errorf("%s: %w", variable, err))
				}
			}
		}
	})
	if faults != nil {
		return errors.Join(faults...)
	}
	switch {
	case !item.IsToken(a.nats.Namespace):
		return fmt.Errorf("--namespace %q must be 1 to 64 letters, digits, - and _", a.nats.Namespace)
	case a.logFormat != "text" && a.logFormat != "json":
		return fmt.Errorf("--log-format %q must be text or json", a.logFormat)
	case a.nats.Replicas < 1 || a.nats.Replicas > 5:
		return fmt.Errorf("--replicas %d must be 1 to 5", a.nats.Replicas)
	case a.nats.Replicas > 1 && a.nats.URL == "":
		return fmt.Errorf("--replicas %d needs a cluster; name it with --nats", a.nats.Replicas)
	case a.lease < 500*time.Millisecond || a.lease > time.Hour:
		return fmt.Errorf("--lease %s must be between 500ms and 1h", a.lease)
	}
	return nil
}

// open joins the namespace and opens migrations. With connect, it builds their destinations too.
func (a *app) open(ctx context.Context, defs []*definition.Migration, connect bool) (list []*coord.Migration, err error) {
	for _, def := range defs {
		if connect && def.DestinationsReady() != nil {
			return nil, def.DestinationsReady()
		}
	}
	if a.node == nil && a.plan.wanted {
		if err := a.rehearse(ctx, defs); err != nil {
			return nil, err
		}
	} else if a.node == nil {
		if a.node, err = coord.Join(ctx, a.nats, Version, a.lease); err != nil {
			return nil, err
		}
		a.node.QueueBytes = int64(a.queueSize)
	}
	for _, def := range defs {
		m, err := a.node.Open(ctx, def)
		if err != nil {
			return nil, err
		}
		if connect && m.Targets == nil {
			if err := m.Connect(); err != nil {
				return nil, err
			}
		}
		list = append(list, m)
	}
	return list, nil
}

// visit passes on those of some migrations that have tracking. It stores nothing, not even a heartbeat.
func (a *app) visit(ctx context.Context, defs []*definition.Migration, each func(*coord.Migration) error) error {
	options := a.nats
	if _, err := os.Stat(options.StateDir); options.URL == "" && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	options.Replicas = 1
	node, err := coord.JoinReadOnly(ctx, options)
	if err != nil {
		return err
	}
	defer node.Close()
	for _, def := range defs {
		var m *coord.Migration
		found, err := kv.Exists(ctx, node.Conn, def.Name)
		if found {
			if m, err = node.Open(ctx, def); err == nil {
				err = each(m)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", def.Name, err)
		}
	}
	return nil
}

// openNamed is open for the migrations with these names, or all of them.
func (a *app) openNamed(ctx context.Context, names []string, connect bool) ([]*coord.Migration, error) {
	defs, err := a.file.Select(names)
	if err != nil {
		return nil, err
	}
	return a.open(ctx, defs, connect)
}

func (a *app) close() {
	if a.node != nil {
		a.node.Close()
	}
	a.plan.close()
}

func parseIdentities(typed []string) (ids []item.Identity, err error) {
	for _, text := range typed {
		id, err := item.ParseIdentity(text)
		if err != nil {
			return nil, usagef("--id %q: %w", text, err)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// A byteSize is a flag such as 512MiB.
type byteSize int64

func (b *byteSize) Type() string   { return "size" }
func (b *byteSize) String() string { return strconv.FormatInt(int64(*b), 10) }

func (b *byteSize) Set(text string) error {
	digits := strings.TrimRight(text, "KMGiB")
	n, err := strconv.ParseInt(digits, 10, 32)
	unit := map[string]int64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}[text[len(digits):]]
	if *b = byteSize(n * unit); err != nil || *b < 64<<10 {
		return fmt.Errorf("%q must be a size of at least 64KiB, in KiB, MiB or GiB", text)
	}
	return nil
}
