package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/wire"
	"github.com/muster/muster/projector"
	"github.com/muster/muster/scheduler"
	"github.com/muster/muster/scheduler/internal/plan"
)

// passCost times the scheduler alone: one report of a job's end, the pass that
// fills its place, the fold of those events, and the orders.
func passCost(b *bench) {
	const few, name = 1000, "1,000 waiting, 1 shape, 1,000 instances"
	base, long := endOneJob(few, 1, few), count(b.million)+" waiting"
	compareTimes("Scheduling when one job ends, "+long, endOneJob(b.million, 1, few), name, base)
	compareTimes("The same with 10,000 job shapes", endOneJob(b.million, 10*few, few), name, base)
	compareTimes("The same with 10,000 instances", endOneJob(b.million, 1, 10*few), name, base)
	compareTimes("The same with both", endOneJob(b.million, 10*few, 10*few), name, base)
}

// fleet drives a scheduler whose cloud and agents answer at once.
type fleet struct {
	*scheduler.Scheduler
	now events.Time
}

func (f *fleet) report(id events.InstanceID, news ...wire.News) *wire.Report {
	r := &wire.Report{Version: wire.Version, Incarnation: "bench", News: news}
	for a := range f.State().Instance(id).Attempts(0) {
		r.Holds, r.Through = append(r.Holds, a.Ticket()), a.Ticket()
	}
	return r
}

// turn applies an input, and takes turns until every instance is ready and every assigned job runs.
func (f *fleet) turn(input func()) {
	f.now++
	f.Begin(f.now)
	for input(); ; {
		d := f.Decide()
		f.Begin(f.now)
		if len(d.Events)+len(d.Create)+len(d.Poke) == 0 {
			return
		}
		for _, launch := range d.Create {
			f.Created(launch.Instance, string(launch.Instance), nil)
			check(f.Report(launch.Instance, f.report(launch.Instance)))
		}
		for _, e := range d.Events {
			if e, ok := e.(*events.JobAssigned); ok {
				check(f.Report(e.Instance, f.report(e.Instance, wire.News{Ticket: wire.Ticket(e.Seq), Phase: wire.Started})))
			}
		}
	}
}

func (f *fleet) submit(n int, spec func(i int) events.JobSpec) {
	builder := plan.NewBuilder(&events.Submission{}, nothing)
	for i := range n {
		check(builder.Add(new(spec(i))))
	}
	p, _, err := builder.Finish()
	check(err)
	f.turn(func() { must(f.Submit(scheduler.Submission{By: "bench", Plan: p})) })
}

// endOneJob is the mean time to end a job on a full fleet of eight types. Each
// instance has a long job that only its type can run, and small jobs in the
// room that is left. Those end at random, and the queue is kept at its length.
func endOneJob(waiting, shapes, instances int) time.Duration {
	const types, small, rounds, perRound = 8, 2, 200, 100
	config := events.DefaultConfig()
	config.MaxInstances, config.MaxCreates = instances, 100
	for t := range types {
		config.InstanceTypes = append(config.InstanceTypes, events.InstanceType{Name: fmt.Sprint("type-", t), Machine: events.Machine{
			Resources: events.Resources{CPUs: events.CPUs(6+2*t) * events.CPU, Memory: 64 * events.GiB},
			Labels:    map[string]string{"type": strconv.Itoa(t)}, Price: float64(3 + t),
		}})
	}
	f := &fleet{Scheduler: scheduler.New(projector.New()), now: events.TimeOf(time.Now())}
	f.turn(func() { f.Lead(scheduler.Leader{Cluster: "bench"}, config) })
	f.submit(instances, func(i int) events.JobSpec {
		t := config.InstanceTypes[i%types]
		return events.JobSpec{CPUs: new(t.CPUs - small*events.CPU), Requires: t.Labels}
	})
	added := 0
	shaped := func(int) events.JobSpec {
		added++
		return events.JobSpec{Memory: new(events.Bytes(1+added%shapes) * events.MiB)}
	}
	f.submit(small*instances+waiting, shaped)
	runtime.GC()

	all, random, total := f.State().Instances(), rand.New(rand.NewPCG(1, 1)), time.Duration(0)
	for range rounds {
		if c := f.State().Counts(); c.Queued != waiting || c.Running != (small+1)*instances {
			panic(fmt.Sprintf("the fleet is not full, or the queue not at its length: %+v", c))
		}
		for range perRound {
			total += f.endJob(all[random.IntN(len(all))].ID())
		}
		f.submit(perRound, shaped)
	}
	return total / (rounds * perRound)
}

func (f *fleet) endJob(id events.InstanceID) time.Duration {
	r := f.report(id)
	r.News = []wire.News{{Ticket: r.Holds[1], Phase: wire.Ended, Cause: events.CauseExit, Result: events.Result{ExitCode: new(0), Runtime: events.Minute}}}
	var orders wire.Orders
	took := timed(func() {
		f.now++
		f.Begin(f.now)
		check(f.Report(id, r))
		f.Decide()
		orders = f.Orders(id, r)
	})
	f.turn(func() {
		check(f.Report(id, f.report(id, wire.News{Ticket: orders.Starts[0].Ticket, Phase: wire.Started})))
	})
	return took
}
