package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/scaffold"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
)

const nextDatabaseCommands = `  jetferry run --plan          see what would happen
  jetferry run                 copy the database
  jetferry compare             prove that the copy equals the source
  jetferry rollback --all      undo it
`

// databaseFlags are those of `init --from --to`.
type databaseFlags struct {
	from, to        string
	tables, exclude []string
}

func (f *databaseFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.from, "from", "", "the `URL` of a database to copy")
	flags.StringVar(&f.to, "to", "", "the `URL` of the database to copy it into")
	flags.StringSliceVar(&f.tables, "tables", nil, "copy only these `NAMES` or globs, separated by commas")
	flags.StringSliceVar(&f.exclude, "exclude", nil, "leave out these `NAMES` or globs")
}

type initDatabaseJSON struct {
	initJSON
	NewTables      []string `json:"new_tables"`
	ExistingTables []string `json:"existing_tables"`
	NotCarried     []string `json:"not_carried"`
	Warnings       []string `json:"warnings"`
}

func (f *databaseFlags) options(flags *pflag.FlagSet) (o scaffold.Options, err error) {
	if f.from == "" || f.to == "" {
		return o, engine.Usagef("to copy a database, give both --from and --to a URL")
	}
	if flags.Changed("tables") && len(f.tables) == 0 {
		return o, engine.Usagef("--tables names no table; leave it out to copy all")
	}
	// On the command line, a path starts where the user is.
	here, err := os.Getwd()
	if err != nil {
		return o, err
	}
	o.Tables, o.Exclude = f.tables, f.exclude
	o.From, err = dialects.Parse(f.from, here)
	if err != nil {
		return o, engine.Usagef("--from: %w", err)
	}
	o.To, err = dialects.Parse(f.to, here)
	if err != nil {
		return o, engine.Usagef("--to: %w", err)
	}
	return o, nil
}

func (a *app) initDatabase(ctx context.Context, dir string, o scaffold.Options) error {
	// Reading a large database takes a while, so this is checked first.
	if err := refuseExisting(dir, scaffold.DefinitionFile, scaffold.TablesFile, scaffold.ConstraintsFile); err != nil {
		return err
	}
	built, err := scaffold.Build(ctx, o)
	if _, bad := errors.AsType[scaffold.BadChoice](err); bad {
		return engine.Usagef("%w", err)
	} else if err != nil {
		return err
	}
	files := sqldb.Map(built.Files, func(f scaffold.File) starterFile { return starterFile{f.Name, []byte(f.Text), true} })
	written, err := a.writeStarter(dir, files, ".jetferry/\n")
	switch {
	case err != nil:
		return err
	case a.json:
		printJSON(initDatabaseJSON{written, built.Created, built.Existing, built.NotCarried, built.Warnings})
		return nil
	}
	written.print()
	fmt.Printf("\nTables: %d to create, %d there already.\n", len(built.Created), len(built.Existing))
	printList("Not carried over:", built.NotCarried)
	printList("Warnings:", built.Warnings)
	printNext(dir, exportLine("SOURCE_URL", "--from", o.From)+exportLine("DESTINATION_URL", "--to", o.To)+nextDatabaseCommands)
	return nil
}

func printList(heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Printf("\n%s\n  %s\n", heading, strings.Join(lines, "\n  "))
	}
}

// exportLine gives a file's whole path, since in a definition a path starts at its folder. It shows no URL that may hold a secret.
func exportLine(variable, flag string, target sqldb.Target) string {
	if target.URL == nil {
		return fmt.Sprintf("  export %s=%s\n", variable, shellWord(target.Dialect.Traits().URLPrefixes[0]+target.Path))
	}
	if _, hasPassword := target.URL.User.Password(); hasPassword || target.URL.RawQuery != "" {
		return fmt.Sprintf("  export %s=...   # the URL that you gave as %s\n", variable, flag)
	}
	return fmt.Sprintf("  export %s=%s\n", variable, shellWord(target.URL.String()))
}
