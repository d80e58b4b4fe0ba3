package cli

import (
	"bufio"
	"context"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/display"
	"github.com/muster/muster/cmd/muster/internal/history"
	"github.com/muster/muster/events"
)

func eventsCommand(a *app) *cobra.Command {
	var (
		filter       history.Filter
		jobs, types  []string
		since, until moment
		follow       bool
		from         = source{app: a, replay: true}
	)
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Print the log",
		Long:  "Print the log, oldest event first, archived events too. With --json it is one object a line.",
		Example: `  muster events --job 7
  muster events --type job.failed,instance --since '1h ago'
  muster events --follow --since now --json | jq .type`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if filter.Jobs, err = parseIDs(slices.Concat(jobs, args)); err != nil {
				return err
			}
			if filter.Types, err = parseTypes(types); err != nil {
				return err
			}
			if filter.Since = since.Moment; until.given() {
				filter.Until = &until.Moment
			}
			return from.read(cmd.Context(), func(ctx context.Context) error {
				if follow {
					return untilInterrupted(printEvents(ctx, &from, &filter, true))
				}
				return printEvents(ctx, &from, &filter, false)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&jobs, "job", nil, "the events of this job `ID` or range (repeatable)")
	flags.Uint64Var((*uint64)(&filter.Submission), "submission", 0, "the events of submission `N` and its jobs")
	flags.StringVar((*string)(&filter.Instance), "instance", "", "the events of the instance with this `ID`, and starts on it")
	flags.StringSliceVar(&types, "type", nil, "a `TYPE` such as job.failed, or all of job, instance or cluster (repeatable)")
	flags.Var(&since, "since", `from this sequence or time on, such as 41 or "10m ago"`)
	flags.Var(&until, "until", "up to this sequence or time")
	flags.BoolVarP(&follow, "follow", "f", false, "go on printing new events until Ctrl-C")
	completeFlag(cmd, "type", typeNames()...)
	return cmd
}

func typeNames() (names []string) {
	for _, t := range events.Types() {
		names = append(names, string(t))
	}
	return names
}

// parseTypes reads whole types, either half of one, or patterns such as job.*.
func parseTypes(words []string) (types []events.Type, err error) {
	for _, word := range words {
		before := len(types)
		for _, t := range events.Types() {
			group, name, _ := strings.Cut(string(t), ".")
			if matched, _ := path.Match(word, string(t)); matched || word == group || word == name {
				types = append(types, t)
			}
		}
		if len(types) == before {
			return nil, usagef("--type %q: the types are %s", word, strings.Join(typeNames(), ", "))
		}
	}
	return types, nil
}

func printEvents(ctx context.Context, from *source, filter *history.Filter, follow bool) error {
	log, err := from.journal(ctx)
	if err != nil {
		return err
	}
	end, err := log.Extent(ctx)
	if err != nil {
		return err
	}
	p := eventPrinter{app: from.app, filter: filter, out: bufio.NewWriterSize(from.app.stdout, 64<<10), last: end.Last}
	if err := p.print(filter.Candidates(ctx, log), false); err != nil || !follow || p.passed {
		return err
	}
	if err := from.awaitDispatcher(ctx); err != nil {
		return err
	}
	return p.print(from.live.Subscribe(ctx, p.last+1), true)
}

type eventPrinter struct {
	app    *app
	filter *history.Filter
	out    *bufio.Writer
	// last is the latest event that has been dealt with, and passed says that no later one is wanted.
	last   uint64
	passed bool
}

func (p *eventPrinter) print(log iter.Seq2[events.Event, error], promptly bool) error {
	screen, enc := p.app.stdout.To(p.out), jsonEncoder(p.out)
	for e, err := range log {
		if err == nil {
			p.last, p.passed = max(p.last, e.Head().Seq), p.filter.Passed(e)
		}
		switch {
		case err != nil, !p.filter.Picks(e):
		case p.app.json:
			err = enc.Encode(e)
		default:
			err = display.Event(screen, e)
		}
		// What came before a damaged event is printed before the error is.
		if promptly || err != nil {
			if failed := p.out.Flush(); failed != nil {
				return failed
			}
		}
		if err != nil {
			return err
		}
		if p.passed {
			break
		}
	}
	return p.out.Flush()
}
