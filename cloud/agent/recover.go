package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cloud/agent/internal/cgroup"
	"github.com/muster/muster/cloud/agent/internal/container"
	"github.com/muster/muster/cloud/agent/internal/keeper"
	"github.com/muster/muster/cloud/agent/internal/proc"
	"github.com/muster/muster/cloud/agent/internal/records"
	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
)

// attemptName names an attempt's container, cgroup and folder, and is in its environment.
func attemptName(mark string, ticket wire.Ticket) string {
	return fmt.Sprintf("%s%d", namePrefix(mark), ticket)
}

func namePrefix(mark string) string { return "muster-" + mark + "-" }

// Purge ends and removes whatever a dead agent with this state folder left
// outside of it: processes, containers, cgroups and scratch folders. When it
// returns nil the folder can be deleted.
func Purge(ctx context.Context, state string) error {
	f, err := openFolder(ctx, state)
	if err != nil {
		return err
	}
	defer f.close()
	past, err := records.Load(f.records(), "")
	if err != nil {
		return err
	}
	engine := new(container.Engine)
	defer engine.Close()
	attempts := past.Attempts()
	for i := range attempts {
		if attempts[i].Container != nil {
			if err := engine.Remove(ctx, attemptName(past.Header().Mark, attempts[i].Ticket)); err != nil {
				return err
			}
			attempts[i].Container = nil
		}
	}
	return clearLeftovers(ctx, past.Header(), attempts)
}

// clearLeftovers ends the processes whose keeper was killed too, and removes
// the cgroups and folders of all attempts but those with a container.
func clearLeftovers(ctx context.Context, header records.Header, attempts []records.Attempt) error {
	var kept []string
	unended := false
	for _, attempt := range attempts {
		if attempt.Container != nil {
			kept = append(kept, attemptName(header.Mark, attempt.Ticket)+"-")
		} else if attempt.End == nil {
			unended = true
		}
	}
	if unended {
		if err := proc.Sweep(ctx, envAttemptName+"="+namePrefix(header.Mark)); err != nil {
			return err
		}
	}
	// What cannot be removed takes some room, which is no reason to refuse work.
	for _, dir := range marked(header.Cgroup, namePrefix(header.Mark)) {
		_ = cgroup.Group{Dir: dir}.Remove()
	}
	for _, dir := range marked(header.Work, namePrefix(header.Mark)) {
		if !slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(filepath.Base(dir), prefix) }) {
			_ = removeTree(dir)
		}
	}
	return nil
}

// marked lists what is in dir and has a name that starts with prefix.
func marked(dir, prefix string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// recoverAttempts holds the attempts of the last agent: it ends those that
// were processes and adopts those that are containers. It calls open before it
// records anything. The caller holds mu.
func (a *agent) recoverAttempts(open func() error) error {
	lastWords, err := keeper.LastWords(a.folder.lastWords())
	if err != nil {
		return err
	}
	attempts := a.records.Attempts()
	tickets := make([]wire.Ticket, len(attempts))
	for i := range attempts {
		past := &attempts[i]
		tickets[i] = past.Ticket
		switch note, spoke := lastWords[past.Ticket]; {
		case past.End != nil:
		case past.Container != nil && a.records.Trusted(): // Otherwise the machine went down under it, and its exit code means nothing.
		case spoke:
			past.End = endOf(&note)
		case !past.Begun && a.records.Trusted():
			past.End = &records.End{Cause: events.CauseRecalled}
		default:
			past.End = &records.End{Cause: events.CauseAgentRestarted, Message: restartedMessage}
		}
	}
	if err := open(); err != nil {
		return err
	}
	err = errors.Join(a.records.Put(attempts...), a.folder.output().Keep(tickets))
	if err == nil && len(lastWords) > 0 {
		err = errors.Join(os.RemoveAll(a.folder.lastWords()), os.Mkdir(a.folder.lastWords(), 0o700))
	}
	if err != nil {
		return err
	}
	for _, past := range attempts {
		t := &attempt{Attempt: past, output: a.folder.output().Sizes(past.Ticket)}
		a.held = append(a.held, t)
		if past.Container == nil {
			t.ended, t.started = true, past.End.Started
			continue
		}
		t.order.Slot, t.gpus, t.stopped = past.Container.Slot, past.Container.GPUs, past.Container.Stopped
		a.freeGPUs = slices.DeleteFunc(a.freeGPUs, func(gpu string) bool { return slices.Contains(t.gpus, gpu) })
		a.enqueue(t)
	}
	if len(attempts) > 0 {
		a.log.Info("took over the last agent's attempts", "attempts", len(attempts), "containers", len(a.slots))
	}
	return nil
}

const restartedMessage = "its agent was stopped or killed while it ran"

// endOf is the end that a keeper's last note on an attempt tells of.
func endOf(note *keeper.Note) *records.End {
	return &records.End{Started: note.Started, Cause: note.Cause, ExitCode: note.ExitCode, Message: note.Message, Runtime: time.Duration(note.Nanos)}
}
