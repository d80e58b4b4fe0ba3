package cli

import (
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/scheduler/dispatcher"
)

func serveCommand(a *app) *cobra.Command {
	var (
		options dispatcher.Options
		logging logFlags
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the dispatcher",
		Long: `Run the dispatcher, with a NATS server of its own that keeps the log in the data
folder. With --server it uses that NATS cluster instead, and waits for it to come up.

SIGHUP rereads the configuration. Ctrl-C and SIGTERM stop the dispatcher and
leave jobs running; it picks them up when it starts again.`,
		Example: `  muster serve
  muster serve --config muster.yaml --listen 0.0.0.0:4222
  muster serve --server nats://a:4222,nats://b:4222,nats://c:4222 --log-format json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkAddress("--listen", options.Listen); err != nil {
				return err
			}
			if err := checkAddress("--http", options.HTTP); err != nil {
				return err
			}
			options.Data, options.Server, options.Credential = a.data, a.server, a.credential
			options.Release, options.Log = release(), a.logger(logging)

			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			d, err := dispatcher.Start(ctx, options)
			if err != nil {
				return err
			}
			go func() {
				for range hangups {
					if err := d.Reload(ctx); err != nil {
						options.Log.Error("the configuration was not reloaded", "error", err)
					}
				}
			}()
			return d.Wait()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.ConfigFile, "config", "", "the configuration `FILE`; without one, jobs run on this machine")
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:4222", "`HOST:PORT` for the embedded bus")
	flags.StringVar(&options.HTTP, "http", "127.0.0.1:4280", "`HOST:PORT` for health, metrics and the dashboard; empty for none")
	logging.register(cmd, "info")
	return cmd
}

// checkAddress refuses an address that is neither empty nor HOST:PORT.
func checkAddress(flag, address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil && address != "" {
		return usagef("%s %q: give HOST:PORT, such as 127.0.0.1:4222", flag, address)
	}
	return nil
}
