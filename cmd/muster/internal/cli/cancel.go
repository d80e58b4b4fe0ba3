package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/display"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

func cancelCommand(a *app) *cobra.Command {
	var which selectorFlags
	cmd := &cobra.Command{
		Use:   "cancel ID… | --submission N | --tag T | --all",
		Short: "Cancel jobs",
		Long: `Cancel jobs. A running job gets TERM, then KILL, and ends when its whole process
tree is gone; use wait to wait for that. Jobs that have ended stay as they are.`,
		Example: "  muster cancel 7 20-29\n  muster cancel --tag sweep",
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := which.required(cmd, args)
			if err != nil {
				return err
			}
			return a.withClient(cmd.Context(), func(c *client.Client) error {
				n, err := c.Cancel(cmd.Context(), sel)
				if err != nil {
					return err
				}
				return a.reportChange("Cancelled", n)
			})
		},
	}
	which.registerWithAll(cmd)
	return cmd
}

func (a *app) reportChange(verb string, n int) error {
	if n == 0 {
		return a.report(events.Changed{}, "%s no jobs: none of those is waiting or running.", verb)
	}
	return a.report(events.Changed{Count: n}, "%s %s.", verb, display.Plural(n, "job"))
}
