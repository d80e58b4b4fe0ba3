package batch

import (
	"bytes"
	"context"
	"io"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

// Ending is how a job of the batch ended.
type Ending struct {
	Job      events.JobID `json:"id"`
	State    events.State `json:"state"`
	Cause    events.Cause `json:"cause"`
	ExitCode *int         `json:"exit_code"`

	// result is that of the last attempt, or nil when the job's events must be read for it.
	result *events.Result
	output func(stdout, stderr io.Writer) error
}

// Output writes what the job's last attempt printed, and reports whether its stdout was cut at the limit.
func (e *Ending) Output(stdout, stderr io.Writer) (cut bool, err error) {
	if e.output == nil {
		return false, nil
	}
	var last tail
	err = e.output(io.MultiWriter(stdout, &last), stderr)
	return bytes.Contains(last, []byte(events.OutputCutMark)), err
}

// tail keeps enough of the end of what is written to hold the line that marks a cut.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	const keep = len(events.OutputCutMark) + 16
	*t = append(*t, text[max(0, len(text)-keep):]...)
	*t = (*t)[max(0, len(*t)-keep):]
	return len(text), nil
}

// Small outputs are fetched ahead, several at once. A large one is streamed when its turn comes.
const (
	prefetchJobs  = 16
	prefetchBytes = 1 << 20
)

// prefetch passes endings on in order, with their output made ready to read.
func (b *Batch) prefetch(ctx context.Context, endings <-chan *Ending) <-chan *Ending {
	ready := make(chan *Ending, prefetchJobs)
	go func() {
		defer close(ready)
		for e := range endings {
			fetch := func(stdout, stderr io.Writer) error {
				return b.client.Output(ctx, client.OutputQuery{Job: e.Job, Ended: e.result}, stdout, stderr)
			}
			if e.result == nil || e.result.Stdout+e.result.Stderr > prefetchBytes {
				e.output = fetch
			} else if e.result.Stdout+e.result.Stderr > 0 {
				e.output = ahead(fetch)
			}
			ready <- e
		}
	}()
	return ready
}

// ahead starts a fetch now, and returns one that writes its result.
func ahead(fetch func(stdout, stderr io.Writer) error) func(stdout, stderr io.Writer) error {
	var out, errOut bytes.Buffer
	fetched := make(chan error, 1)
	go func() { fetched <- fetch(&out, &errOut) }()
	return func(stdout, stderr io.Writer) error {
		if err := <-fetched; err != nil {
			return err
		}
		if _, err := out.WriteTo(stdout); err != nil {
			return err
		}
		_, err := errOut.WriteTo(stderr)
		return err
	}
}
