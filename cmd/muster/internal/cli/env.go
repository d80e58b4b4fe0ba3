package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/bus"
)

func envCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "env",
		Short: "Print the variables that point the nats CLI at the bus",
		Long: `Print export lines for the nats CLI. They hold a credential that can submit,
subscribe and replay, but not append to the log.`,
		Example: `  eval "$(muster env)"
  nats sub 'muster.events.>' --headers-only`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			variables, err := bus.Environment(a.target(), filepath.Join(a.data, "nats"))
			if err != nil {
				return err
			}
			if a.json {
				values := map[string]string{}
				for _, v := range variables {
					values[v.Name] = v.Value
				}
				return a.printJSON(values)
			}
			for _, v := range variables {
				if _, err := fmt.Fprintln(a.stdout, v.Export()); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
