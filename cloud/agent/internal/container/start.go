package container

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/muster/muster/events"
)

const (
	// The engines refuse limits below these.
	leastCPUs   = events.CPU / 100
	leastMemory = 6 * events.MiB
	// engineLog bounds the engine's own copy of the output, which serves only for adoption.
	engineLog = "1g"
)

// Spec is a container to run.
type Spec struct {
	Image string
	// Command replaces the image's entry point as well as its command.
	Command []string
	Env     []string
	// Dir, Network and User are the image's and the engine's own when empty.
	Dir, Network, User string
	Mounts             []Mount
	CPUs               events.CPUs
	GPUs               []string
	Labels             map[string]string
}

// Run pulls the image if it is missing, and runs a container until it ends or
// stop does. The caller removes it.
func (e *Engine) Run(stop context.Context, spec *Spec, w *Watch) Result {
	if strings.Contains(spec.Network, ":") {
		return Result{Cause: events.CauseCannotRun, Message: fmt.Sprintf("network %q: a job cannot join another's namespace", spec.Network)}
	}
	api, err := e.client()
	if err != nil {
		return Result{Cause: events.CauseStartError, Message: err.Error()}
	}
	brief, cancelBrief := context.WithTimeout(stop, callWithin)
	defer cancelBrief()
	if _, err = api.ImageInspect(brief, spec.Image); err != nil && !unreachable(err) {
		err = pull(stop, api, spec.Image)
	}
	if stop.Err() != nil {
		return Result{}
	}
	if err != nil {
		return failure("getting the image "+spec.Image, err, true)
	}

	// From here on calls are seen through, lest the engine finish one after its container was removed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(stop), callWithin)
	defer cancel()
	if _, err := api.ContainerCreate(ctx, createOptions(spec, w)); err != nil {
		return failure("creating the container", err, errdefs.IsInvalidArgument(err) || errdefs.IsNotFound(err) || jobsOwn(err))
	}
	// Podman refuses to attach to a container that cannot start, and only the start says why.
	var live *output
	if attached, err := api.ContainerAttach(ctx, w.Name, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true}); err == nil {
		live = &output{stream: attached.Reader, close: attached.Close}
		defer attached.Close()
	}
	if stop.Err() != nil {
		return Result{Exists: true}
	}
	if _, err := api.ContainerStart(ctx, w.Name, client.ContainerStartOptions{}); err != nil {
		return failure("starting the container", err, errdefs.IsInvalidArgument(err) || errdefs.IsNotFound(err) || jobsOwn(err)).existing()
	}
	return e.watch(stop, w, time.Now(), live)
}

func pull(ctx context.Context, api *client.Client, image string) error {
	progress, err := api.ImagePull(ctx, image, client.ImagePullOptions{})
	if err != nil {
		return err
	}
	defer progress.Close()
	for message, err := range progress.JSONMessages(ctx) {
		if err != nil {
			return err
		}
		if message.Error != nil {
			return message.Error
		}
	}
	return nil
}

func createOptions(spec *Spec, w *Watch) client.ContainerCreateOptions {
	host := &container.HostConfig{
		NetworkMode: container.NetworkMode(spec.Network),
		LogConfig:   container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": engineLog}},
	}
	if spec.CPUs > 0 {
		// A quota, unlike NanoCPUs, may exceed the CPUs that the machine really has.
		const period = 100 * time.Millisecond
		host.CPUPeriod = period.Microseconds()
		host.CPUQuota = period.Microseconds() * int64(max(spec.CPUs, leastCPUs)) / int64(events.CPU)
	}
	if w.Memory > 0 {
		host.Memory = int64(max(w.Memory, leastMemory))
		host.MemorySwap = host.Memory
	}
	if len(spec.GPUs) > 0 {
		host.DeviceRequests = []container.DeviceRequest{{DeviceIDs: spec.GPUs, Capabilities: [][]string{{"gpu"}}}}
	}
	if spec.User != "" {
		host.SecurityOpt = []string{"no-new-privileges"}
	}
	for _, m := range spec.Mounts {
		host.Binds = append(host.Binds, m.bind())
	}
	return client.ContainerCreateOptions{Name: w.Name, HostConfig: host, Config: &container.Config{
		Image: spec.Image, Entrypoint: spec.Command[:1], Cmd: spec.Command[1:], Env: spec.Env,
		WorkingDir: spec.Dir, User: spec.User, Labels: spec.Labels, AttachStdout: true, AttachStderr: true,
	}}
}

// commandFaults are the words in which runc and crun refuse a command, with
// the exit code that a shell would give. The API has no code for them.
var commandFaults = []struct {
	words    string
	exitCode int
}{
	{"executable file not found", 127},
	{"not found in $path", 127},
	{"command that was not found", 127},
	{"no such file or directory", 127},
	{"permission denied", 126},
	{"is a directory", 126},
}

func commandFault(err error) (exitCode *int) {
	text := strings.ToLower(err.Error())
	if strings.Contains(text, "exec: ") || strings.Contains(text, "executable") {
		for _, fault := range commandFaults {
			if strings.Contains(text, fault.words) {
				return new(fault.exitCode)
			}
		}
	}
	return nil
}

// jobsOwn reports whether the engine refused the job's command, folder, mounts or network.
func jobsOwn(err error) bool {
	for _, sign := range []string{"workdir", "chdir", "error mounting", "duplicate mount", "network not found"} {
		if strings.Contains(strings.ToLower(err.Error()), sign) {
			return true
		}
	}
	return commandFault(err) != nil
}

// failure blames the job if own is set, unless the engine is dead or its disk is full.
func failure(doing string, err error, own bool) Result {
	result := Result{Cause: events.CauseStartError, Message: doing + ": " + words(err)}
	if own && !unreachable(err) && !strings.Contains(err.Error(), "no space left on device") {
		result.Cause, result.ExitCode = events.CauseCannotRun, commandFault(err)
	}
	return result
}
