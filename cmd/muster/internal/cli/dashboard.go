package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/bus"
	"github.com/muster/muster/projector/dashboard"
)

func dashboardCommand(a *app) *cobra.Command {
	from, address := source{app: a}, "127.0.0.1:0"
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Print a link that signs in to the dashboard",
		Long: `Print a link that signs a browser in to the dispatcher's dashboard. If no dispatcher
serves one, or with --http, this command serves it until Ctrl-C: so it also shows a
finished run, a simulation or a backup file.`,
		Example: "  muster dashboard\n  muster simulate day.yaml --data day && muster dashboard --data day",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkAddress("--http", address); err != nil {
				return err
			}
			if !bus.Loopback(address) {
				return usagef("--http %q: this serves without TLS, so give a loopback address; muster serve --http can face the network", address)
			}
			return from.read(cmd.Context(), func(ctx context.Context) error {
				if from.live != nil && !cmd.Flags().Changed("http") {
					if info, err := from.live.Info(ctx); err != nil {
						return err
					} else if info.Dashboard != "" {
						return a.printLink(info.Dashboard)
					}
				}
				return serveDashboard(ctx, &from, address)
			})
		},
	}
	cmd.Flags().StringVar(&address, "http", address, "the loopback `HOST:PORT` to serve on; port 0 is a free one")
	return cmd
}

func (a *app) printLink(link string) error {
	return a.report(struct {
		URL string `json:"url"`
	}{link}, "%s", link)
}

func serveDashboard(ctx context.Context, from *source, address string) error {
	log, err := from.journal(ctx)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	board := dashboard.New(dashboard.Options{Journal: log, Secret: []byte(rand.Text())})
	defer board.Close()
	server := &http.Server{Handler: board, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := from.app.printLink(board.Link("http://" + listener.Addr().String())); err != nil {
		return err
	}
	from.app.note("Serving the dashboard until Ctrl-C.")
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
