package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/reference"
)

var (
	//go:embed starter/jetferry.yaml
	starterDefinition []byte
	//go:embed starter/contacts.csv
	starterRows []byte
)

const nextCommands = `  jetferry check               try the definition, and write no record
  jetferry run                 migrate contacts.csv into out/
  jetferry items contacts      see what became of each row
  jetferry rollback contacts   undo it
`

type starterFile struct {
	name    string
	content []byte
	// essential says that the migration would not run with another file of this name.
	essential bool
}

type initJSON struct {
	Created []string `json:"created"`
	Kept    []string `json:"kept"`
}

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "init [DIR]", Short: "Write a small migration that runs at once, or one that copies a database", Args: cobra.MaximumNArgs(1)}
	var database databaseFlags
	database.add(cmd.Flags())
	cmd.RunE = a.actionWithoutEngine(func(ctx context.Context, args []string) error {
		if cmd.Flags().Lookup("config").Changed && filepath.Base(a.configPath) != "jetferry.yaml" {
			return engine.Usagef("init writes jetferry.yaml, but --config or JETFERRY_CONFIG names %s; leave that out", a.configPath)
		}
		dir := filepath.Dir(a.configPath)
		if len(args) > 0 {
			dir = filepath.Clean(args[0])
		}
		if !slices.ContainsFunc([]string{"from", "to", "tables", "exclude"}, cmd.Flags().Changed) {
			return a.initExample(dir)
		}
		options, err := database.options(cmd.Flags())
		if err != nil {
			return err
		}
		return a.initDatabase(ctx, dir, options)
	})
	return cmd
}

func (a *app) initExample(dir string) error {
	files := []starterFile{{"jetferry.yaml", starterDefinition, true}, {"contacts.csv", starterRows, true}}
	if err := refuseExisting(dir, files[0].name, files[1].name); err != nil {
		return err
	}
	result, err := a.writeStarter(dir, files, ".jetferry/\n/out/\n")
	switch {
	case err != nil:
		return err
	case a.json:
		printJSON(result)
		return nil
	}
	result.print()
	printNext(dir, nextCommands)
	return nil
}

func (result initJSON) print() {
	for _, path := range result.Created {
		fmt.Println("created", path)
	}
	for _, path := range result.Kept {
		fmt.Println("kept   ", path)
	}
}

func printNext(dir, commands string) {
	fmt.Println("\nNext:")
	if dir != "." {
		fmt.Println("  cd", shellWord(dir))
	}
	fmt.Print(commands)
}

func refuseExisting(dir string, names ...string) error {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists, so nothing was written; name a new folder, as in `jetferry init demo`", path)
		}
	}
	return nil
}

// writeStarter adds the files that every project has.
func (a *app) writeStarter(dir string, files []starterFile, ignored string) (result initJSON, err error) {
	files = append(files, starterFile{"jetferry.schema.json", reference.Schema(a.registry), false}, starterFile{".gitignore", []byte(ignored), false})
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return result, fmt.Errorf("%w; name a folder that you can write to", err)
	}
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		switch err := writeNew(path, f.content); {
		case err == nil:
			result.Created = append(result.Created, path)
		case errors.Is(err, fs.ErrExist) && !f.essential:
			result.Kept = append(result.Kept, path)
		default:
			return result, fmt.Errorf("%w; name a folder that you can write to", err)
		}
	}
	return result, nil
}

func writeNew(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}

var plainWord = regexp.MustCompile(`^[\w./\\:-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of jetferry.yaml, for editors", Args: cobra.NoArgs,
		RunE: a.actionWithoutEngine(func(context.Context, []string) error {
			_, err := os.Stdout.Write(reference.Schema(a.registry))
			return err
		}),
	}
}
