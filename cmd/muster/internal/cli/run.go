package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/batch"
	"github.com/muster/muster/cmd/muster/internal/display"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
	"github.com/muster/muster/scheduler/dispatcher"
)

// run is one use of the run command, or of retry --run. Its app prints around the progress bar.
type run struct {
	app
	log             logFlags
	config          string
	keepOrder, halt bool

	// begin submits the jobs. It is let go afterwards, since it may hold a million of them.
	begin    func(context.Context, *client.Client) (*batch.Batch, error)
	progress *display.Progress
	// interrupted ends at Ctrl-C.
	interrupted context.Context
	began       events.Time
	// hosting says that the dispatcher was started for this run.
	hosting bool
	// lostOutput says that some job's output could not be printed.
	lostOutput bool
}

func runCommand(a *app) *cobra.Command {
	var (
		r    run
		jobs jobFlags
	)
	cmd := &cobra.Command{
		Use:   "run [flags] JOBS",
		Short: "Run jobs, print their output, and wait for them",
		Long: `Run jobs in this folder with this environment, and print each one's output as a
block when it ends. It uses the dispatcher that serves the data folder, or else
hosts one until the jobs end. Ctrl-C cancels the jobs.

` + jobsHelp,
		Example: `  muster run -- echo hello
  muster run -j 4 --keep-order -f commands.txt
  ls *.log | muster run --each-line - -c 'gzip -- "$MUSTER_ITEM"'
  muster run --halt --retries 2 --time-limit 10m -f pipeline.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			submission, err := jobs.submission(a, args)
			if err != nil {
				return err
			}
			r.begin = func(ctx context.Context, c *client.Client) (*batch.Batch, error) {
				return batch.Submit(ctx, c, submission)
			}
			return r.start(cmd.Context(), a)
		},
	}
	jobs.register(cmd)
	r.register(cmd)
	return cmd
}

func (r *run) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&r.keepOrder, "keep-order", "k", false, "print output in the order submitted")
	flags.BoolVar(&r.halt, "halt", false, "cancel the rest at the first failure")
	flags.StringVar(&r.config, "config", "", "the configuration `FILE`, if it hosts the dispatcher")
	r.log.register(cmd, "error")
}

// start submits the jobs and returns when they have ended.
func (r *run) start(ctx context.Context, a *app) error {
	r.app, r.progress = *a, display.NewProgress(a.stderr)
	r.stdout, r.stderr = r.progress.Around(a.stdout), r.progress.Around(a.stderr)
	r.began = events.TimeOf(time.Now())
	defer r.catchSignals(ctx)()
	if a.server != "" {
		r.warnOfUnusedConfig()
		return r.execute(ctx)
	}
	return r.host(ctx)
}

// catchSignals lets a run cancel its jobs when it is interrupted, its terminal
// closes, or its reader goes away. A second interruption ends the process.
func (r *run) catchSignals(ctx context.Context) (release func()) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	interrupted, stop := signal.NotifyContext(ctx, signals...)
	r.interrupted = interrupted
	dismiss := context.AfterFunc(r.interrupted, func() {
		stop()
		r.note("\nCancelling the jobs. Press Ctrl-C again to leave without waiting for them.")
	})
	return func() {
		dismiss()
		stop()
	}
}

func (r *run) warnOfUnusedConfig() {
	if r.config != "" {
		r.warn("--config is not used, since a dispatcher is already running")
	}
}

// host executes the submission while some dispatcher serves the data folder.
func (r *run) host(ctx context.Context) error {
	h, err := dispatcher.Host(r.interrupted, dispatcher.Options{
		Data: r.data, Credential: r.credential, ConfigFile: r.config, Release: release(), Log: r.logger(r.log),
	})
	if err != nil {
		return err
	}
	if r.hosting = h.Hosting(); !r.hosting {
		r.warnOfUnusedConfig()
	}
	served, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		select {
		case err := <-h.Failed():
			fail(err)
		case <-served.Done():
		}
	}()
	err = r.execute(served)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(served)
	}
	if left := h.Leave(r.interrupted); err == nil {
		return left
	}
	return err
}

func (r *run) execute(ctx context.Context) error {
	return r.withClient(ctx, func(c *client.Client) error {
		if r.hosting {
			r.noteLeftovers(ctx, c)
		}
		b, err := r.begin(ctx, c)
		if err != nil {
			return err
		}
		r.begin = nil
		r.printWarnings(&b.Receipt)
		counts, err := b.Follow(ctx, batch.Options{
			KeepOrder: r.keepOrder, Halt: r.halt, Interrupt: r.interrupted.Done(),
			Ended: r.printEnding, Progress: r.progress.Show, Stalled: r.printStall,
		})
		r.progress.EndLine()
		if errors.Is(err, syscall.EPIPE) && counts.Succeeded < counts.Ended() {
			return errReported
		} else if err != nil {
			return err
		}
		r.note("%s in %s", display.Counts(r.stderr, counts), display.Span(events.TimeOf(time.Now()).Sub(r.began)))
		err = r.nameFailures(ctx, c, b.Selector(), counts)
		if id := b.Selector().Submission; counts.Failed > 0 && id != 0 && !r.halt && r.interrupted.Err() == nil {
			r.note("To run only what failed: muster retry --run --submission %d", id)
		}
		if err == nil && r.lostOutput {
			return errReported
		}
		return err
	})
}

// noteLeftovers warns of other unfinished jobs, which a dispatcher that was just started takes up too.
func (r *run) noteLeftovers(ctx context.Context, c *client.Client) {
	status, err := c.Status(ctx, events.StatusQuery{Limit: 1})
	if err == nil && status.Counts.Live() > 0 && status.Jobs[0].Submitted < r.began {
		r.warn("this data folder has %s from before, which this run takes up too: see muster status",
			display.Plural(status.Counts.Live(), "unfinished job"))
	}
}

func (r *run) printStall(j events.JobStatus) {
	r.progress.EndLine()
	r.note("%s", r.stderr.Paint(display.Yellow,
		fmt.Sprintf("job %d: %s (see muster why %[1]d)", j.ID, events.Printable(j.Status, errorLineLimit))))
}

// printEnding fails only when there is nowhere left to print.
func (r *run) printEnding(e *batch.Ending) error {
	var stdout, stderr strings.Builder
	var out, errOut io.Writer = r.stdout, r.stderr
	if r.json {
		out, errOut = &stdout, &stderr
	}
	cut, err := e.Output(out, errOut)
	if cut {
		r.warn("the output of job %d was cut: have it write to a file, or raise output.per_job in the configuration", e.Job)
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, context.Canceled) {
		return err
	}
	if err != nil {
		r.lostOutput = true
		r.warn("printing the output of job %d: %v", e.Job, err)
	}
	if !r.json {
		return nil
	}
	return r.printJSON(struct {
		*batch.Ending
		Stdout string `json:"stdout"`
		Stderr string `json:"stderr"`
	}{e, stdout.String(), stderr.String()})
}
