package dispatcher

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/bus"
	"github.com/muster/muster/projector"
)

func TestWhatAPlainNATSServerCannotCarryIsRefused(t *testing.T) {
	t.Parallel()
	// It keeps NATS's default max_payload, of 1 MiB.
	plain := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true}))(t)
	plain.Start()
	t.Cleanup(func() { plain.Shutdown(); plain.WaitForShutdown() })
	equal(t, "the server is ready", plain.ReadyForConnections(time.Minute), true)
	r := newFolder(t, noDriver)
	r.options.Server = plain.ClientURL()
	r.start()
	r.Client = r.connect("")

	long := strings.Repeat("x", 900<<10)
	keyed := make([]events.JobSpec, 4000)
	for i := range keyed {
		keyed[i] = events.JobSpec{Command: events.Command{"true"}, Key: fmt.Sprintf("%0250d", i)}
	}
	for what, jobs := range map[string][]events.JobSpec{
		"command and dependencies of the submission's job 2": {sh("true"), sh(long)},
		"script and environment":                             {{Script: "#!/bin/sh\n" + long + long}},
		"list of keys":                                       keyed,
	} {
		_, err := r.Submit(r.ctx, events.Submission{Jobs: jobs})
		if events.CodeOf(err) != events.CodeTooLarge || !strings.Contains(err.Error(), what) || !strings.Contains(err.Error(), "max_payload") {
			t.Errorf("%s: got %v", what, err)
		}
	}
	fits := sh(long[:700<<10])
	equal(t, "the first job that fits", r.submit(fits).First, 1)
	equal(t, "its command", must(r.Why(r.ctx, 1))(t).Args, fits.Command)
	equal(t, "terms", len(logged[*events.ClusterLeader](r)), 1)
}

func TestAConnectionThatFloodsLeavesRoomForOthers(t *testing.T) {
	r := newRig(t, noDriver)
	// While every seat is taken, queries queue as they do behind slow ones.
	var seated, finished sync.WaitGroup
	leave := make(chan struct{})
	seated.Add(readerSeats)
	for range readerSeats {
		finished.Go(func() {
			for r.d.view(r.ctx, func(*projector.State) { seated.Done(); <-leave }) != nil {
			}
		})
	}
	seated.Wait()
	flood := r.raw(bus.Target{})
	inbox := flood.NewInbox()
	answers := must(flood.SubscribeSync(inbox))(t)
	const pastTheBudget = 1100
	for range pastTheBudget {
		check(t, flood.PublishRequest(events.VerbStatus.Subject(), inbox, nil))
	}
	refusal := must(answers.NextMsgWithContext(r.ctx))(t)
	_, code := r.raw(bus.Target{}).ask(events.VerbStatus, "", "not JSON")
	close(leave)
	finished.Wait()
	equal(t, "the flood's first answer", strings.Contains(string(refusal.Data), errBusy.Error()), true)
	equal(t, "another connection's request is read", code, events.CodeInvalid)
}
