package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/history"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

func logsCommand(a *app) *cobra.Command {
	var (
		which selectorFlags
		q     client.OutputQuery
		from  = source{app: a}
	)
	cmd := &cobra.Command{
		Use:   "logs ID…",
		Short: "Print a job's output",
		Long: `Print a job's stdout to stdout and its stderr to stderr, byte for byte. Several
jobs are printed one after the other, by ID.`,
		Example: "  muster logs 7\n  muster logs --follow 7\n  muster logs 7 --attempt 1 2>&1 | less",
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := which.required(cmd, args)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("attempt") && q.Attempt < 1 {
				return usagef("--attempt: attempts are numbered from 1")
			}
			return from.read(cmd.Context(), func(ctx context.Context) error {
				return from.eachJob(ctx, sel, func(id events.JobID) error {
					q.Job = id
					if !a.json {
						return copyOutput(ctx, &from, q, a.stdout, a.stderr)
					}
					var stdout, stderr strings.Builder
					if err := copyOutput(ctx, &from, q, &stdout, &stderr); err != nil {
						return err
					}
					return a.printJSON(struct {
						ID     events.JobID `json:"id"`
						Stdout string       `json:"stdout"`
						Stderr string       `json:"stderr"`
					}{id, stdout.String(), stderr.String()})
				})
			})
		},
	}
	cmd.Flags().BoolVarP(&q.Follow, "follow", "f", false, "go on printing until the job ends")
	cmd.Flags().IntVar(&q.Attempt, "attempt", 0, "the output of attempt `N` instead of the latest")
	which.register(cmd)
	return cmd
}

func copyOutput(ctx context.Context, from *source, q client.OutputQuery, stdout, stderr io.Writer) error {
	if from.live == nil && q.Follow {
		counts, err := from.tally(ctx, events.Selector{Jobs: events.IDs(q.Job)})
		if err == nil && counts.Live() > 0 {
			err = from.awaitDispatcher(ctx)
		}
		if err != nil {
			return err
		}
	}
	if from.live != nil {
		return from.live.Output(ctx, q, stdout, stderr)
	}
	log, err := from.journal(ctx)
	if err != nil {
		return err
	}
	return history.Output(ctx, log, q.Job, q.Attempt, stdout, stderr)
}
