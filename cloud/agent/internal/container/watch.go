package container

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/muster/muster/events"
)

const (
	// exitKilled is the exit code of a process that was sent KILL.
	exitKilled = 137
	// drainWithin is how long the output of a container that has ended may take to arrive.
	drainWithin = 10 * time.Second
	// lookEvery is the longest that the end of a container goes unnoticed.
	lookEvery = 10 * time.Second
)

// Watch names a container, bounds it, and takes what it does.
type Watch struct {
	Name string
	// Memory and TimeLimit are no limit when 0.
	Memory               events.Bytes
	TimeLimit, KillAfter time.Duration
	// Stdout and Stderr must not fail. They have been given HeldStdout and HeldStderr bytes before.
	Stdout, Stderr         io.Writer
	HeldStdout, HeldStderr int64
	// Started is called once the container runs. Overtime is called at the time
	// limit, and it is for the caller to stop the container then.
	Started, Overtime func()
}

// Result is how a container ended.
type Result struct {
	Started bool
	// Cause is empty when it was stopped.
	Cause    events.Cause
	ExitCode *int
	Message  string
	Runtime  time.Duration
	// Exists says that there is a container to remove.
	Exists bool
}

func (r Result) existing() Result {
	r.Exists = true
	return r
}

// Adopt watches a container that another process started, as [Engine.Run] would have.
func (e *Engine) Adopt(stop context.Context, w *Watch) Result {
	state, err := e.inspect(w.Name)
	if err != nil {
		return Result{Cause: events.CauseAgentRestarted, Message: "its container was not found after the agent restarted: " + words(err)}
	}
	began := parseTime(state.StartedAt)
	if began.IsZero() {
		return Result{Cause: events.CauseAgentRestarted, Exists: true}
	}
	// Only the time so far is taken from the wall clock.
	return e.watch(stop, w, time.Now().Add(-max(0, time.Since(began))), nil)
}

func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, text)
	return t
}

func (e *Engine) inspect(name string) (state *container.State, err error) {
	err = e.insist(context.Background(), func(ctx context.Context, api *client.Client) error {
		found, err := api.ContainerInspect(ctx, name, client.ContainerInspectOptions{})
		if state = found.Container.State; err == nil && state == nil {
			return fmt.Errorf("the engine gave no state for %s", name)
		}
		return err
	})
	return state, err
}

// watch sees a container that was started to its end. live is its output from the start, if that is attached.
func (e *Engine) watch(stop context.Context, w *Watch, began time.Time, live *output) Result {
	w.Started()
	ended, end := context.WithCancel(context.Background())
	var helpers sync.WaitGroup
	helpers.Go(func() { e.enforce(stop, ended, w, began) })
	state, err := e.await(w, live)
	stopped := stop.Err() != nil
	end()
	helpers.Wait()

	result := Result{Started: true, Runtime: time.Since(began), Exists: true}
	if err != nil {
		result.Exists = false
		if !stopped {
			result.Cause = events.CauseStartError
		}
		result.Message = "the container engine lost its container: " + words(err)
		return result
	}
	if live == nil {
		result.Runtime = max(0, parseTime(state.FinishedAt).Sub(parseTime(state.StartedAt)))
	}
	result.ExitCode = &state.ExitCode
	switch {
	case stopped:
	case state.OOMKilled && state.ExitCode != 0:
		result.Cause, result.Message = events.CauseOutOfMemory, "killed for using more memory than it may"
		if w.Memory > 0 {
			result.Message = fmt.Sprintf("killed for using more than its %s of memory", w.Memory)
		}
	case w.Memory > 0 && state.ExitCode == exitKilled: // Podman does not always set OOMKilled.
		result.Cause = events.CauseOutOfMemory
		result.Message = fmt.Sprintf("killed, most likely for using more than its %s of memory", w.Memory)
	default:
		result.Cause = events.CauseExit
	}
	return result
}

// enforce tells of the time limit, and ends the container once stop ends.
func (e *Engine) enforce(stop, ended context.Context, w *Watch, began time.Time) {
	var limit <-chan time.Time
	// An adopted container that ended within its limit is not to be blamed for the agent's absence.
	if w.TimeLimit > 0 {
		limit = time.After(w.TimeLimit - time.Since(began))
	}
	for stop.Err() == nil {
		select {
		case <-ended.Done():
			return
		case <-stop.Done():
		case <-limit:
			if state, err := e.inspect(w.Name); err != nil || state.Running {
				w.Overtime()
			}
		}
	}
	for signal, wait := "TERM", w.KillAfter; ; signal, wait = "KILL", time.Second {
		if api, err := e.client(); err == nil {
			_, _ = api.ContainerKill(ended, w.Name, client.ContainerKillOptions{Signal: signal}) // await tells whether it worked.
		}
		select {
		case <-ended.Done():
			return
		case <-time.After(wait):
		}
	}
}

// await passes on a container's output, and returns its state once it has
// ended. It rides out a restart of the engine. Without live output it falls
// back on the engine's log.
func (e *Engine) await(w *Watch, live *output) (*container.State, error) {
	api, err := e.client()
	if err != nil {
		return nil, err
	}
	stdout, stderr := &resumer{to: w.Stdout, held: w.HeldStdout}, &resumer{to: w.Stderr, held: w.HeldStderr}
	for ; ; live = nil {
		out := live
		if live == nil {
			out = logs(api, w.Name, true)
		}
		copied := make(chan struct{})
		go func() {
			defer close(copied)
			out.copyTo(stdout, stderr)
		}()
		waited := wait(api, w.Name)
		if waited == nil && live != nil {
			select {
			case <-copied:
			case <-time.After(drainWithin):
			}
		}
		out.close()
		<-copied
		state, err := e.inspect(w.Name)
		if err != nil {
			return nil, err
		}
		if state.Running {
			time.Sleep(retryEvery)
			continue
		}
		// A log that is followed does not always end with its container, so the rest is read anew.
		if live == nil || waited != nil {
			rest := logs(api, w.Name, false)
			rest.copyTo(stdout, stderr)
			rest.close()
		}
		return state, nil
	}
}

// wait returns when the container has ended. Podman can miss that moment and
// never answer, so the container is also looked at now and then.
func wait(api *client.Client, name string) error {
	ctx, cancel := context.WithCancel(context.Background())
	var call sync.WaitGroup
	defer call.Wait()
	defer cancel()
	answer := make(chan error, 1)
	call.Go(func() {
		waiting := api.ContainerWait(ctx, name, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
		select {
		case <-waiting.Result:
			answer <- nil
		case err := <-waiting.Error:
			answer <- err
		}
	})
	for every := time.Second; ; every = min(2*every, lookEvery) {
		select {
		case err := <-answer:
			return err
		case <-time.After(every):
		}
		brief, done := context.WithTimeout(ctx, callWithin)
		found, err := api.ContainerInspect(brief, name, client.ContainerInspectOptions{})
		done()
		if state := found.Container.State; errdefs.IsNotFound(err) || state != nil && !state.Running {
			return err
		}
	}
}
