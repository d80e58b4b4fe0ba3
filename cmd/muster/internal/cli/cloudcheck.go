package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
	"github.com/muster/muster/events/input"
	"github.com/muster/muster/scheduler/cloudcheck"
)

func cloudCheckCommand(a *app) *cobra.Command {
	var (
		configFile string
		logging    logFlags
		timeout    = duration{5 * events.Minute}
		o          = cloudcheck.Options{Config: events.DefaultConfig(), Release: release()}
	)
	cmd := &cobra.Command{
		Use:   "cloud-check",
		Short: "Boot one instance, run a job on it and destroy it",
		Long: `Boot one instance with a configuration, run a job on it, destroy it, and say which
step failed: start, launch, boot, job or destroy.

The check has a dispatcher and a temporary data folder of its own, so it does not disturb
one that is serving. On EC2, give it two free ports that instances can reach.`,
		Example: `  muster cloud-check
  muster cloud-check --config muster.yaml --listen 0.0.0.0:4222 --http 0.0.0.0:4280`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if configFile != "" {
				if o.Config, err = input.ReadConfig(configFile); err != nil {
					return err
				}
			}
			// A credential in the environment is for another cluster than the check's.
			if err := os.Unsetenv(bus.CredentialEnv); err != nil {
				return err
			}
			o.Timeout, o.Log = timeout.Std(), a.logger(logging)
			o.Report = func(step cloudcheck.Step) {
				verdict := map[bool]string{true: "ok", false: "FAILED"}[step.OK]
				// The instance has to be destroyed even if nobody reads this.
				_ = a.report(step, "%-7s  %-6s  %9s  %s", step.Name, verdict, step.Took, events.Printable(step.Detail, errorLineLimit))
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return cloudcheck.Run(ctx, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&configFile, "config", "", "the configuration `FILE` to check")
	flags.StringVar(&o.Type, "type", "", "the `NAME` of the instance type to boot (default: the cheapest)")
	flags.StringVar(&o.Listen, "listen", "", "`HOST:PORT` for the check's bus (default: a free port on loopback)")
	flags.StringVar(&o.HTTP, "http", "", "`HOST:PORT` from which an EC2 instance fetches its agent")
	flags.StringVar(&o.Advertise, "advertise", "", "the `URL` at which the instance reaches --listen (default: the host of advertise)")
	flags.Var(&timeout, "timeout", "the most that a step may take, beyond timeouts.boot")
	logging.register(cmd, "warn")
	return cmd
}
