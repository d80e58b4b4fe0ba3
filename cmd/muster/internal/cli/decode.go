package cli

import (
	"bytes"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
)

func decodeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "decode",
		Short: "Turn one msgpack event on stdin into JSON",
		Long: `Turn one msgpack event on stdin into a line of JSON, for the nats CLI's --translate.
A payload does not hold its sequence number, so there is no "seq".`,
		Example: `  eval "$(muster env)"
  nats sub 'muster.events.>' --translate 'muster decode'`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			payload, err := io.ReadAll(io.LimitReader(a.stdin, events.MaxMessageBytes))
			if err != nil {
				return err
			}
			e, err := events.Decode(payload)
			if err != nil {
				return usagef("reading stdin: %v", err)
			}
			var line bytes.Buffer
			if err := jsonEncoder(&line).Encode(e); err != nil {
				return err
			}
			_, err = a.stdout.Write(bytes.Replace(line.Bytes(), []byte(`{"seq":0,`), []byte("{"), 1))
			return err
		},
	}
}
