package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/item"
)

func (a *app) resolveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resolve NAME --id ID (--key JSON | --absent)", Short: "Say what became of an ambiguous create", Args: cobra.ExactArgs(1)}
	flags := cmd.Flags()
	typed := flags.String("id", "", "the item's identity")
	keyText := flags.String("key", "", "the key of the record that was made, as `JSON` such as 42 or {\"id\":42}")
	absent := flags.Bool("absent", false, "no record was made")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if *typed == "" || *absent == (*keyText != "") {
			return usagef("give --id, and either --key or --absent")
		}
		ids, err := parseIdentities([]string{*typed})
		if err != nil {
			return err
		}
		var key any
		if !*absent {
			key, err = item.Decode([]byte(*keyText))
			if err != nil || key == nil {
				return usagef(`--key %s must be JSON, such as 42, '"cus_1"' or '{"id":42}'`, *keyText)
			}
		}
		return a.finish(a.engine.Resolve(ctx, names[0], ids[0], key))
	})
	return cmd
}
