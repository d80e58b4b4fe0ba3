package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/events/client"
)

func retryCommand(a *app) *cobra.Command {
	var which selectorFlags
	cmd := &cobra.Command{
		Use:   "retry ID… | --submission N | --tag T | --all",
		Short: "Submit failed jobs again",
		Long: `Submit failed jobs again, with the dependents that their failure cancelled, and
print the new IDs. Jobs that succeeded are not run again.`,
		Example: "  muster retry 7\n  muster wait $(muster retry --submission 3)",
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := which.required(cmd, args)
			if err != nil {
				return err
			}
			return a.withClient(cmd.Context(), func(c *client.Client) error {
				receipt, err := c.Retry(cmd.Context(), sel)
				if err != nil {
					return err
				}
				return a.printReceipt(&receipt)
			})
		},
	}
	which.registerWithAll(cmd)
	return cmd
}
