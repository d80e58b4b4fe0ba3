package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/display"
	"github.com/muster/muster/events/journal"
)

func backupCommand(a *app) *cobra.Command {
	var through uint64
	var force bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the whole history to one file",
		Long: `Write the log, its archive, the stored submissions and the jobs' output to one
file, checking every event on the way. A dispatcher may be running. Give the file
as --data to any reading command, or put it back with muster restore.

The file holds the jobs' environments, so only you can read it. For the same
reason, an external cluster needs the dispatchers' own credential.`,
		Example: `  muster backup history.tar
  muster replay --verify --data history.tar
  muster backup --server nats://n1:4222 --credential dispatchers.key history.tar`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("through") && through == 0 {
				return usagef("--through takes the sequence number of an event, from 1")
			}
			if info, err := os.Stat(args[0]); args[0] == "-" || (err == nil && !info.Mode().IsRegular()) {
				return usagef("%s is not a regular file: name a file for the backup", args[0])
			} else if err == nil && !force {
				return usagef("%s exists: name another file, or replace it with --force", args[0])
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			var manifest journal.Manifest
			err := replaceFile(args[0], func(w io.Writer) (err error) {
				manifest, err = journal.Backup(ctx, a.target(), w, through, a.logger(logFlags{level: "warn", format: "text"}))
				return err
			})
			if err != nil {
				return err
			}
			return a.report(manifest, "backed up %s to %s\ndigest %s", backupContents(manifest), args[0], manifest.Head)
		},
	}
	cmd.Flags().Uint64Var(&through, "through", 0, "stop at the event with this `sequence` number, to save the whole part of a damaged log")
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE, once the new backup is complete")
	return cmd
}

func backupContents(m journal.Manifest) string {
	return fmt.Sprintf("%s, %s and %s of output", display.Plural(int(m.Head.Seq), "event"),
		display.Plural(m.Submissions, "stored submission"), display.Plural(int(m.OutputBytes), "byte"))
}

// replaceFile puts a private file at path only once it is whole and on disk.
func replaceFile(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	buffered := bufio.NewWriter(file)
	if err := write(buffered); err != nil {
		return err
	}
	if err := errors.Join(buffered.Flush(), file.Sync()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
