package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
)

// Open returns a journal for reading, which the caller must close. It reads
// target.Server if that is set. Otherwise target.Data is a backup file or a data
// folder, which is read through its dispatcher if it has one. Failing that, Open
// reads a private copy, so it changes nothing and holds up no one.
//
// It returns [ErrNoLog] for a folder that has no log. The logger may be nil.
func Open(ctx context.Context, target bus.Target, log *slog.Logger) (*Journal, error) {
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	if target.Server == "" {
		if info, err := os.Stat(target.Data); err == nil && !info.IsDir() {
			return openBackup(ctx, target.Data, log)
		}
		target.Server = bus.External(target.Data)
	}
	options := Options{Log: log}
	if target.Server == "" {
		options.Dir = target.Data
	}
	nc, err := bus.Connect(ctx, target)
	if errors.Is(err, bus.ErrNoDispatcher) && target.Server == "" {
		return openFolder(ctx, target.Data, log)
	} else if err != nil {
		return nil, err
	}
	j, err := owning(nc, options)
	if err == nil && j.dir != "" {
		j.tryTimeout = clusterTry
		j.deserted = func() bool { return !nc.IsConnected() && !bus.Serving(j.dir) }
	}
	return j, err
}

// login connects to an external cluster with the rights of its dispatchers.
func login(ctx context.Context, server, credential string, options Options) (*Journal, error) {
	nc, err := bus.Login(ctx, server, credential)
	if err != nil {
		return nil, err
	}
	return owning(nc, options)
}

// owning is Attach for a connection that closes with the journal.
func owning(nc *nats.Conn, options Options) (*Journal, error) {
	j, err := Attach(nc, options)
	if err != nil {
		nc.Close()
		return nil, err
	}
	j.release = append(j.release, func() error { nc.Close(); return nil })
	return j, nil
}

// openPrivate runs a server of this process's own on the store in dir. Closing
// the journal stops it and then calls after, as does an error.
func openPrivate(dir string, log *slog.Logger, after func() error) (*Journal, error) {
	server, err := bus.OpenPrivate(dir, log)
	if err != nil {
		return nil, errors.Join(err, after())
	}
	stop := func() error { server.Close(); return nil }
	j, err := Attach(server.Conn(), Options{Dir: dir, Log: log})
	if err != nil {
		return nil, errors.Join(err, stop(), after())
	}
	j.release = append(j.release, after, stop)
	return j, nil
}

// openEmpty opens a data folder's own store, keeping dispatchers out of it. It
// refuses a folder whose tail mark shows a log before a server can repair it.
func openEmpty(ctx context.Context, dir string) (*Journal, error) {
	if mark, err := readTailFile(dir); err != nil || mark.Seq > 0 {
		return nil, fmt.Errorf("%w in %s: choose an empty data folder", ErrNotEmpty, dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	unlock, err := bus.LockStore(ctx, dir)
	if err != nil {
		return nil, err
	}
	return openPrivate(dir, slog.New(slog.DiscardHandler), func() error { unlock(); return nil })
}

// WriteFolder makes stamped events, numbered from 1, the log of a data folder.
// It returns [ErrNotEmpty] if the folder has a log.
func WriteFolder(ctx context.Context, dir string, list []events.Event) (err error) {
	j, err := openEmpty(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	if err := j.checkEmpty(ctx); err != nil {
		return fmt.Errorf("writing to %s: %w", dir, err)
	}
	if err := j.createStreams(ctx, 0, events.OutputLimits{}); err != nil {
		return err
	}
	w, err := j.writerAt(Checkpoint{})
	if err != nil {
		return err
	}
	return errors.Join(w.Append(ctx, list), w.Close())
}

func (j *Journal) checkEmpty(ctx context.Context) error {
	end, err := j.end(ctx)
	if err != nil && !errors.Is(err, ErrNoLog) {
		return err
	}
	if last := max(end.LastSeq, end.mark.Seq); last > 0 {
		return fmt.Errorf("%w, of %d events: choose an empty data folder or cluster", ErrNotEmpty, last)
	}
	return nil
}
