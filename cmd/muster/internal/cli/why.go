package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/display"
	"github.com/muster/muster/events"
)

func whyCommand(a *app) *cobra.Command {
	var (
		which selectorFlags
		from  = source{app: a}
	)
	cmd := &cobra.Command{
		Use:   "why ID…",
		Short: "Say why a job waits, or why it ended",
		Long: `Say why a job waits, or why it ended: the limit that holds it and its value, the
instance types tried, the provider's own message, the job it waits behind, how
long it has spent under each reason, and what to do.`,
		Example: "  muster why 7\n  muster why 7 --at '10m ago'\n  muster why 7 --at 2030-01-29T15:00:00Z --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := which.required(cmd, args)
			if err != nil {
				return err
			}
			return from.read(cmd.Context(), func(ctx context.Context) error {
				first := true
				return from.eachJob(ctx, sel, func(id events.JobID) error {
					if !first && !a.json {
						_, _ = fmt.Fprintln(a.stdout)
					}
					first = false
					return printWhy(ctx, &from, id)
				})
			})
		},
	}
	cmd.Flags().Var(&from.at, "at", atUsage)
	which.register(cmd)
	return cmd
}

func printWhy(ctx context.Context, from *source, id events.JobID) error {
	why, err := from.why(ctx, id)
	if err != nil && from.at.given() {
		return fmt.Errorf("at %s: %w", &from.at, err)
	} else if err != nil {
		return err
	}
	if from.app.json {
		return from.app.printJSON(why)
	}
	if !why.State.Ended() {
		from.noteStale()
	}
	return display.Why(from.app.stdout, &why)
}
