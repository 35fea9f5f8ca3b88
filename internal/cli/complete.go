package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// flagValues completes a flag on whichever command has it.
var flagValues = map[string]cobra.CompletionFunc{
	"category":   oneOf(item.Categories...),
	"only":       oneOf(tracking.Migrated, tracking.Failed, tracking.Pending, tracking.Pruned),
	"format":     oneOf("text", "jsonl", "csv"),
	"log-format": oneOf("text", "json"),
	"config":     cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	"state":      folders,
	"creds":      anyFile,
	"nkey":       anyFile,
	"tlsca":      anyFile,
	"tlscert":    anyFile,
	"tlskey":     anyFile,
}

var (
	folders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	anyFile = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
)

func oneOf[T ~string](values ...T) cobra.CompletionFunc {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = string(value)
	}
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// addHelp gives a command and those under it their examples and completions.
func (a *app) addHelp(cmd *cobra.Command) {
	cmd.Example = strings.Trim(examples[cmd.Name()], "\n")
	// The examples of a role show it as a binary of its own.
	cmd.Example = strings.ReplaceAll(cmd.Example, "  "+cmd.Name()+" ", "  "+cmd.CommandPath()+" ")
	cmd.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	switch {
	case strings.Contains(cmd.Use, "NAME"):
		cmd.ValidArgsFunction = a.completeNames
	case strings.Contains(cmd.Use, "DIR"):
		cmd.ValidArgsFunction = folders
	case strings.Contains(cmd.Use, "FILE"):
		cmd.ValidArgsFunction = anyFile
	}
	for name, complete := range flagValues {
		// It fails for a flag that the command lacks or inherits.
		_ = cmd.RegisterFlagCompletionFunc(name, complete)
	}
	for _, sub := range cmd.Commands() {
		a.addHelp(sub)
	}
}

func (a *app) completeNames(cmd *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
	takesMore := len(given) == 0 || strings.Contains(cmd.Use, "NAME…")
	if !takesMore || a.applyEnvironment(cmd) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	// A definition that is being edited still has names.
	file, _ := a.registry.LoadPartial(a.configPath)
	return slices.DeleteFunc(file.Names(), func(name string) bool {
		return slices.Contains(given, name) || !item.IsToken(name)
	}), cobra.ShellCompDirectiveNoFileComp
}
