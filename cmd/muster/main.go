// Muster runs batch jobs on machines that it starts and stops as needed, and
// keeps every step in an event log. Run "muster help" for its commands.
package main

import (
	"os"

	"github.com/muster/muster/cmd/muster/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
