package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/client"
)

func TestNoAcknowledgedJobIsLostToSIGKILL(t *testing.T) {
	const submitters, config = 8, "driver: none\n"
	jobs, kills := sized(600, 10_000), sized(3, 50)
	w := newWorld(t)
	w.serve(config)
	api, err := client.Connect(t.Context(), client.Options{Data: w.path("data")})
	w.check(err)
	defer api.Close()

	// Each job is a request of its own, and is named for its place in acknowledged.
	acknowledged := make([]events.JobID, jobs)
	allowed := make(chan int, jobs)
	var answered atomic.Int64
	group, ctx := errgroup.WithContext(t.Context())
	for range submitters {
		group.Go(func() error {
			for i := range allowed {
				ctx, cancel := context.WithTimeout(ctx, patience)
				receipt, err := api.Submit(ctx, events.Submission{Jobs: []events.JobSpec{{Name: strconv.Itoa(i), Command: events.Command{"true"}}}})
				if cancel(); err != nil {
					return err
				}
				acknowledged[i] = receipt.First
				answered.Add(1)
			}
			return nil
		})
	}
	// Jobs are let through in shares, and each share is cut by a kill at some point in its first half.
	random, share, midway := rand.New(rand.NewPCG(*seed, 0)), jobs/kills, 0
	for first := 0; first < jobs; first += share {
		for i := range share {
			allowed <- first + i
		}
		w.awaitCount(ctx, &answered, first+1+random.IntN(share/2))
		w.dispatcher.kill()
		if answered.Load() < int64(first+share) {
			midway++
		}
		w.serve(config)
	}
	close(allowed)
	w.check(group.Wait())
	w.dispatcher.kill()

	stored := map[events.JobID]string{}
	for _, j := range w.status("--limit", "0").Jobs {
		stored[j.ID] = j.Name
	}
	lost := 0
	for i, id := range acknowledged {
		if stored[id] != strconv.Itoa(i) {
			lost++
		}
	}
	t.Logf("%d of %d acknowledged jobs lost to %d kills, %d of them with requests in flight", lost, jobs, kills, midway)
	equal(t, "jobs lost", lost, 0)
	equal(t, "jobs in the log", len(stored), jobs)
	w.muster("replay", "--verify", "--limit", "1")
}

// awaitCount looks more often than eventually does, as hundreds of jobs can be acknowledged between two of its looks.
func (w *world) awaitCount(ctx context.Context, count *atomic.Int64, want int) {
	w.t.Helper()
	for count.Load() < int64(want) {
		select {
		case <-ctx.Done():
			w.t.Fatal(context.Cause(ctx))
		case <-time.After(time.Millisecond):
		}
	}
}
