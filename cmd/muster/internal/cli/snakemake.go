package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/snakemake"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

func snakemakeProfileCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "snakemake-profile DIR",
		Short: "Write a profile that runs Snakemake's rules as jobs",
		Long: `Write a profile for Snakemake 7 and for 8 and later, which also need the
cluster-generic executor plugin. A rule's threads, mem_mb, gpu and runtime size
its job. The profile keeps to this data folder or server.`,
		Example: "  muster snakemake-profile profile\n  snakemake --profile profile",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			hook := events.Command{self, "snakemake-hook", "--data", a.data, "--server", a.server}
			// A credential's file may be named, but a credential itself is never written.
			if _, err := os.Stat(a.credential); err == nil {
				file, err := filepath.Abs(a.credential)
				if err != nil {
					return err
				}
				hook = append(hook, "--credential", file)
			}
			if err := snakemake.WriteProfile(args[0], hook); err != nil {
				return fmt.Errorf("writing the profile: %w", err)
			}
			return a.report(map[string]string{"profile": args[0]}, "With a dispatcher running (muster serve), use:\n  %s",
				events.Command{"snakemake", "--profile", args[0]})
		},
	}
}

// snakemakeHookCommand is what a profile's executables call.
func snakemakeHookCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:    "snakemake-hook submit SCRIPT | status ID | cancel ID…",
		Hidden: true,
		Args:   cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == snakemake.Submit {
				return a.submitJobScript(cmd.Context(), args[1])
			}
			ids, err := parseIDs(args[1:])
			if err != nil {
				return err
			}
			sel := events.Selector{Jobs: ids}
			switch args[0] {
			case snakemake.Status:
				_, err := fmt.Fprintln(a.stdout, a.snakemakeStatus(cmd.Context(), sel))
				return err
			case snakemake.Cancel:
				return a.withClient(cmd.Context(), func(c *client.Client) error {
					_, err := c.Cancel(cmd.Context(), sel)
					return err
				})
			default:
				return usagef("%q is not a hook", args[0])
			}
		},
	}
}

// submitJobScript waits out a restart, since Snakemake would count a refusal as a failed job.
func (a *app) submitJobScript(ctx context.Context, path string) error {
	script, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	job, err := snakemake.Job(string(script))
	if err != nil {
		return usagef("%s: %v", path, err)
	}
	submission, err := fromHere(path, job)
	if err != nil {
		return err
	}
	c, err := a.awaitDispatcher(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	receipt, err := c.Submit(ctx, submission)
	if err != nil {
		return err
	}
	return a.printReceipt(&receipt)
}

// snakemakeStatus always has an answer, since Snakemake aborts without one. In doubt a job is still running.
func (a *app) snakemakeStatus(ctx context.Context, sel events.Selector) string {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Only a dispatcher is asked: reading the log without one copies it, for each job at each poll.
	var counts events.Counts
	err := a.withClient(ctx, func(c *client.Client) (err error) {
		counts, err = c.Tally(ctx, sel)
		return err
	})
	if err != nil {
		a.printError(err)
	}
	switch {
	case events.CodeOf(err) == events.CodeNotFound, counts.Failed+counts.Cancelled > 0:
		return snakemake.Failed
	case counts.Succeeded > 0:
		return snakemake.Succeeded
	default:
		return snakemake.Running
	}
}
