package cli

import "github.com/spf13/cobra"

// section is a heading in the help, with the commands under it.
type section struct {
	title    string
	commands []func(*app) *cobra.Command
}

// sections lists every command, in the order of the help.
func sections() []section {
	return []section{
		{"Run jobs:", []func(*app) *cobra.Command{
			// run
		}},
		{"See what happens:", []func(*app) *cobra.Command{
			// status
		}},
		{"Run the dispatcher and its fleet:", []func(*app) *cobra.Command{
			// serve
			agentCommand,
		}},
		{"Keep the log:", []func(*app) *cobra.Command{
			// replay
		}},
		{"Work with other tools:", []func(*app) *cobra.Command{
			decodeCommand,
			versionCommand,
		}},
	}
}
