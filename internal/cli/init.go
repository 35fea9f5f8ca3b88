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
	cmd := &cobra.Command{Use: "init [DIR]", Short: "Write a small migration that runs at once, with no server", Args: cobra.MaximumNArgs(1)}
	cmd.RunE = a.actionWithoutEngine(func(_ context.Context, args []string) error {
		if cmd.Flags().Lookup("config").Changed && filepath.Base(a.configPath) != "jetferry.yaml" {
			return engine.Usagef("init writes jetferry.yaml, but --config or JETFERRY_CONFIG names %s; leave that out", a.configPath)
		}
		dir := filepath.Dir(a.configPath)
		if len(args) > 0 {
			dir = filepath.Clean(args[0])
		}
		result, err := a.writeStarter(dir)
		switch {
		case err != nil:
			return err
		case a.json:
			printJSON(result)
			return nil
		}
		for _, path := range result.Created {
			fmt.Println("created", path)
		}
		for _, path := range result.Kept {
			fmt.Println("kept   ", path)
		}
		fmt.Println("\nNext:")
		if dir != "." {
			fmt.Println("  cd", shellWord(dir))
		}
		fmt.Print(nextCommands)
		return nil
	})
	return cmd
}

func (a *app) writeStarter(dir string) (result initJSON, err error) {
	files := []starterFile{
		{"jetferry.yaml", starterDefinition, true},
		{"contacts.csv", starterRows, true},
		{"jetferry.schema.json", reference.Schema(a.registry), false},
		{".gitignore", []byte(".jetferry/\n/out/\n"), false},
	}
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		if _, err := os.Lstat(path); err == nil && f.essential {
			return result, fmt.Errorf("%s exists, so nothing was written; name a new folder, as in `jetferry init demo`", path)
		}
	}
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
