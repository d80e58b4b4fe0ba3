package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

// suggest returns what the dispatcher says at once, and nothing when there is none.
func (a *app) suggest(cmd *cobra.Command, ask func(context.Context, *client.Client) []string) (words []string, _ cobra.ShellCompDirective) {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(cmd.Context(), patience)
	defer cancel()
	if a.locate() == nil {
		_ = a.withClient(ctx, func(c *client.Client) error {
			words = ask(ctx, c)
			return nil
		})
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// offerJobs has the shell offer the jobs that status lists, if cmd selects jobs.
func (a *app) offerJobs(cmd *cobra.Command) {
	if cmd.Flags().Lookup("submission") == nil {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return a.suggest(cmd, func(ctx context.Context, c *client.Client) (words []string) {
			status, _ := c.Status(ctx, events.StatusQuery{Limit: 50})
			for i := range status.Jobs {
				j := &status.Jobs[i]
				words = append(words, fmt.Sprintf("%d\t%s: %s", j.ID, j.State, events.Printable(cmp.Or(j.Name, j.Command), 40)))
			}
			return words
		})
	}
}

// completeInstances offers a mode, and then instances.
func (a *app) completeInstances(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return modeNames, cobra.ShellCompDirectiveNoFileComp
	}
	return a.suggest(cmd, func(ctx context.Context, c *client.Client) (words []string) {
		fleet, _ := c.Instances(ctx)
		for i := range fleet.Instances {
			if id := string(fleet.Instances[i].ID); !slices.Contains(args, id) {
				words = append(words, id)
			}
		}
		return words
	})
}
