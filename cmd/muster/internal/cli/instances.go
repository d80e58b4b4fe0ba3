package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/display"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

var modeNames = []string{"hold", "drain", "run", "kill"}

func instancesCommand(a *app) *cobra.Command {
	from := source{app: a}
	cmd := &cobra.Command{
		Use:   "instances [hold|drain|run|kill ID…]",
		Short: "Show the fleet, or hold, drain, release or kill an instance",
		Long: `Show the instances and joined hosts, or change what happens to some:

  hold    no new jobs, and it is never stopped
  drain   no new jobs, and it is stopped when empty
  run     back to normal
  kill    stop it now; its jobs are tried again elsewhere`,
		Example:           "  muster instances\n  muster instances --at '1h ago'\n  muster instances drain i-7",
		ValidArgsFunction: a.completeInstances,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return from.read(cmd.Context(), func(ctx context.Context) error { return printFleet(ctx, &from) })
			case !slices.Contains(modeNames, args[0]):
				return usagef("%q is not something to do to an instance: use %s", args[0], oneOf(modeNames))
			case len(args) == 1:
				return usagef("%s which instance? See muster instances", args[0])
			case from.at.given():
				return usagef("--at is only for showing the fleet")
			}
			done := fmt.Sprintf("Told to %s: %s.", args[0], events.Printable(strings.Join(args[1:], ", "), errorLineLimit))
			return a.instruct(cmd, done, func(c *client.Client, ctx context.Context) error {
				for _, id := range args[1:] {
					if err := c.SetMode(ctx, events.InstanceID(id), events.Mode(args[0])); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	cmd.Flags().Var(&from.at, "at", atUsage)
	return cmd
}

func printFleet(ctx context.Context, from *source) error {
	fleet, err := from.fleet(ctx)
	if err != nil {
		return err
	}
	if from.app.json {
		return from.app.printJSON(fleet)
	}
	if len(fleet.Instances) > 0 {
		from.noteStale()
	}
	return display.Fleet(from.app.stdout, &fleet, from.now())
}
