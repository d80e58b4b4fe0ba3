package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
)

// version is set by the linker in a release build.
var version string

// release names this build.
func release() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the release and the event format",
		Example: "  muster version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := struct {
				Version  string `json:"version"`
				Format   int    `json:"event_format"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{release(), events.Format, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return a.report(v, "muster %s (event format %d, %s, %s)", v.Version, v.Format, v.Go, v.Platform)
		},
	}
}
