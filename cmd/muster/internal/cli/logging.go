package cli

import (
	"log/slog"

	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"
)

// logFlags are the flags of a command that keeps a log on stderr.
type logFlags struct{ level, format string }

// register adds --log-level and --log-format to cmd.
func (f *logFlags) register(cmd *cobra.Command, defaultLevel string) {
	f.level, f.format = defaultLevel, "text"
	choiceFlag(cmd, &f.level, "log-level", "how much to log", "debug", "info", "warn", "error")
	choiceFlag(cmd, &f.format, "log-format", "how to write the log on stderr", "text", "json")
}

// logger returns the logger that the flags ask for.
func (a *app) logger(f logFlags) *slog.Logger {
	level := map[string]slog.Level{"debug": slog.LevelDebug, "warn": slog.LevelWarn, "error": slog.LevelError}[f.level]
	if f.format == "json" {
		return slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: level}))
	}
	options := &tint.Options{Level: level, NoColor: !a.stderr.Colorful(), TimeFormat: "2006-01-02T15:04:05.000Z07:00"}
	if a.stderr.Terminal() {
		options.TimeFormat = "15:04:05.000"
	}
	return slog.New(tint.NewTextHandler(a.stderr, options))
}
