package cli

import (
	"context"
	"errors"
	"syscall"

	"github.com/muster/muster/events"
)

// The exit statuses.
const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
)

// errReported ends a command with status 1 when it has already said why.
var errReported = errors.New("already reported")

// usagef returns an error that ends the command with status 2.
func usagef(format string, args ...any) error {
	return events.Errorf(events.CodeInvalid, format, args...)
}

// exitStatus is the status for an error that a command returned. A reader that
// has seen enough and closed its pipe is no failure.
func exitStatus(err error) int {
	switch code := events.CodeOf(err); {
	case err == nil, errors.Is(err, syscall.EPIPE):
		return exitSuccess
	case code == events.CodeInvalid, code == events.CodeTooLarge:
		return exitUsage
	default:
		return exitFailure
	}
}

// silent reports whether there is nothing left to say about err.
func silent(err error) bool {
	return errors.Is(err, errReported) || errors.Is(err, syscall.EPIPE) || errors.Is(err, context.Canceled)
}
