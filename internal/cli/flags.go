package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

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
	flags.StringVarP(&a.configPath, "config", "c", "jetferry.yaml", "the definition")
	fromEnv(flags, "config", "JETFERRY_CONFIG")
	text(&a.nats.URL, "nats", "NATS_URL", "", "NATS servers, separated by commas; without one, a server is embedded")
	text(&a.nats.StateDir, "state", "JETFERRY_STATE", "", "the embedded server's folder (default .jetferry beside the definition)")
	text(&a.nats.Namespace, "namespace", "JETFERRY_NAMESPACE", "jetferry", "the prefix of all streams and subjects")
	text(&a.nats.Domain, "js-domain", "JETFERRY_JS_DOMAIN", "", "the JetStream domain to use, such as a hub's from a leaf node")
	text(&a.nats.Creds, "creds", "NATS_CREDS", "", "NATS credentials file")
	text(&a.nats.NKey, "nkey", "NATS_NKEY", "", "NATS NKey seed file")
	text(&a.nats.Token, "token", "NATS_TOKEN", "", "NATS token")
	text(&a.nats.User, "user", "NATS_USER", "", "NATS user")
	text(&a.nats.Password, "password", "NATS_PASSWORD", "", "NATS password")
	text(&a.nats.CA, "tlsca", "NATS_CA", "", "CA certificate file for NATS")
	text(&a.nats.Cert, "tlscert", "NATS_CERT", "", "client certificate file for NATS")
	text(&a.nats.Key, "tlskey", "NATS_KEY", "", "client key file for NATS")
	text(&a.logFormat, "log-format", "JETFERRY_LOG_FORMAT", "text", "text or json")
	flags.IntVar(&a.nats.Replicas, "replicas", 0, "copies of each stream in a NATS cluster (default 3, or as many as it and the account allow)")
	fromEnv(flags, "replicas", "JETFERRY_REPLICAS")
	flags.DurationVar(&a.lease, "lease", 10*time.Second, "how long a silent replica keeps its batches")
	fromEnv(flags, "lease", "JETFERRY_LEASE")
	flags.Var(&a.queueSize, "queue-size", "size limit of the work queue; when it is created, 512MiB or an eighth of the free storage")
	fromEnv(flags, "queue-size", "JETFERRY_QUEUE_SIZE")
	flags.BoolVar(&a.json, "json", false, "print JSON on standard output")
}

// applyEnvironment sets the flags that were not given from their variables, and checks the common ones.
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
	return a.checkCommonFlags(cmd.Flags())
}

func (a *app) checkCommonFlags(flags *pflag.FlagSet) error {
	switch {
	case !item.IsToken(a.nats.Namespace):
		return fmt.Errorf("--namespace %q must be 1 to 64 letters, digits, - and _", a.nats.Namespace)
	case a.logFormat != "text" && a.logFormat != "json":
		return fmt.Errorf("--log-format %q must be text or json", a.logFormat)
	case flags.Changed("replicas") && (a.nats.Replicas < 1 || a.nats.Replicas > 5):
		return fmt.Errorf("--replicas %d must be 1 to 5", a.nats.Replicas)
	case a.nats.Replicas > 1 && a.nats.URL == "":
		return fmt.Errorf("--replicas %d needs a cluster; name it with --nats", a.nats.Replicas)
	case strings.ContainsAny(a.nats.Domain, ".*> \t\r\n"):
		return fmt.Errorf("--js-domain %q must be one word, without . * or >", a.nats.Domain)
	case a.nats.Domain != "" && a.nats.URL == "":
		return fmt.Errorf("--js-domain %s needs a server; name it with --nats", a.nats.Domain)
	case a.lease < 500*time.Millisecond || a.lease > time.Hour:
		return fmt.Errorf("--lease %s must be between 500ms and 1h", a.lease)
	}
	return nil
}

func (a *app) addPlanFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.plan, "plan", false, "count what would happen, and change nothing")
	cmd.Flags().IntVar(&a.show, "show", 0, "with --plan, show the first `N` records of each migration and their fields that change")
}

func parseIdentities(typed []string) (ids []item.Identity, err error) {
	for _, text := range typed {
		id, err := item.ParseIdentity(text)
		if err != nil {
			return nil, engine.Usagef("--id %q: %w", text, err)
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
	*b = byteSize(n * unit)
	if err != nil || *b < 64<<10 {
		return fmt.Errorf("%q must be a size of at least 64KiB, in KiB, MiB or GiB", text)
	}
	return nil
}
