package scheduler

import (
	"cmp"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// berth is an instance with the room that it has left in this pass.
type berth struct {
	instance *projector.Instance
	free     events.Resources
	jobs     int
	ready    bool
	// tentative marks the request that tries a quota again. No job is locked
	// for it but the one it was made for, or each refusal would unlock them all.
	tentative bool
}

func readyBerth(i *projector.Instance) berth {
	return berth{instance: i, free: i.Free(), jobs: i.Slots(), ready: true}
}

// survey takes note of an instance that is not simply ready.
func (p *pass) survey(i *projector.Instance) {
	state, _ := i.State()
	mode, _ := i.Mode()
	if state == events.StateRequested {
		p.creating++
	}
	switch {
	case state == events.StateStopping && !i.Host():
		p.leaving = append(p.leaving, i)
	case (state == events.StateRequested || state == events.StateCreated) && mode == events.ModeRun:
		p.berths = append(p.berths, &berth{instance: i, free: i.Free(), tentative: state == events.StateRequested && p.probes(i)})
	}
}

// compare ranks berths for a job: joined hosts, then ready before booting, then fuller, then cheaper.
func (b *berth) compare(o *berth) int {
	share := func(free, all int64) float64 { return float64(all-free) / float64(max(all, 1)) }
	m, n := b.instance.Machine(), o.instance.Machine()
	byMemory := cmp.Compare(share(int64(o.free.Memory), int64(n.Memory)), share(int64(b.free.Memory), int64(m.Memory)))
	if b.instance.Host() {
		// Hosts of all memory sizes share a pool, which has them in this order.
		byMemory = cmp.Compare(b.free.Memory, o.free.Memory)
	}
	return cmp.Or(
		trueFirst(b.instance.Host(), o.instance.Host()),
		trueFirst(b.ready, o.ready),
		cmp.Compare(share(int64(o.free.CPUs), int64(n.CPUs)), share(int64(b.free.CPUs), int64(m.CPUs))),
		byMemory,
		cmp.Compare(o.jobs, b.jobs),
		cmp.Compare(m.Price, n.Price),
		trueFirst(b.instance.ProviderID() != "", o.instance.ProviderID() != ""),
		cmp.Compare(b.instance.Seq(), o.instance.Seq()),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// place puts a job on the best instance that has room for it, if any.
func (p *pass) place(j *projector.Job, f *fit) bool {
	queued := j.State() == events.Queued
	cloudOpen := !queued || p.stopped == nil
	var best berth
	for _, pool := range p.state.Pools() {
		m := pool.Machine()
		if pool.Host() && !m.Suits(f.needs) || !pool.Host() && (!cloudOpen || !p.offersTo(j, f, m)) {
			continue
		}
		worth := p.worth(j, f, m)
		i := pool.Fullest(f.needs.Resources, func(i *projector.Instance) bool {
			return p.takesMore(i.Slots()) && !p.quiet(i) && (i.Host() && !p.isReserved(i) || !i.Host() && worth(i.Slots()))
		})
		if i != nil {
			if b := readyBerth(i); best.instance == nil || b.compare(&best) < 0 {
				best = b
			}
		}
	}
	if best.instance != nil {
		p.assign(j, best.instance, 0)
		p.limits.count(j)
		return true
	}
	return cloudOpen && p.placeOnBooting(j, f)
}

func (p *pass) placeOnBooting(j *projector.Job, f *fit) bool {
	var best *berth
	for _, b := range p.berths {
		m := b.instance.Machine()
		if b.free.Covers(f.needs.Resources) && p.takesMore(b.jobs) && (!b.tentative || j.State() != events.Queued) &&
			(best == nil || b.compare(best) < 0) && p.offersTo(j, f, m) && p.worth(j, f, m)(b.jobs) {
			best = b
		}
	}
	if best != nil {
		p.mapTo(j, best)
	}
	return best != nil
}

// offersTo reports whether cloud instances of this kind are open to a job.
func (p *pass) offersTo(j *projector.Job, f *fit, m *events.Machine) bool {
	return f.allows(m) && (!p.closed[m.QuotaGroup] || j.State() != events.Queued)
}

func (p *pass) takesMore(jobs int) bool {
	return p.config.JobsPerInstance == 0 || jobs < p.config.JobsPerInstance
}

func (p *pass) assign(j *projector.Job, i *projector.Instance, slot uint64) {
	p.lock(j)
	p.emit(&events.JobAssigned{JobHeader: about(j), Instance: i.ID(), Attempt: j.Attempts() + 1, Slot: slot})
	p.assigned = true
	p.poke(i)
}

// mapTo locks a job for an instance that is not ready yet.
func (p *pass) mapTo(j *projector.Job, b *berth) {
	p.lock(j)
	b.free, b.jobs = b.free.Minus(j.Class().Needs().Resources), b.jobs+1
	p.limits.count(j)
}

// couldServe reports whether an instance could give a job room without a supervisor on it ending.
func (p *pass) couldServe(i *projector.Instance, needs *events.Needs) bool {
	supervisors, held := i.Supervising()
	mode, _ := i.Mode()
	return mode == events.ModeRun && i.Machine().Suits(needs) && i.Machine().Minus(held).Covers(needs.Resources) && p.takesMore(supervisors)
}

func (p *pass) isReserved(host *projector.Instance) bool {
	return slices.ContainsFunc(p.reserved, func(needs *events.Needs) bool { return p.couldServe(host, needs) })
}

// reserveHosts keeps later jobs off the hosts that could serve a job that waits for room.
func (p *pass) reserveHosts(f *fit) {
	if f.host {
		p.reserved = append(p.reserved, f.needs)
		p.spare = slices.DeleteFunc(p.spare, func(i *projector.Instance) bool { return p.couldServe(i, f.needs) })
	}
}

// stopAt ends the pass for all but the locked jobs, and the hosts that no waiting job has a claim on.
func (p *pass) stopAt(block events.Block) {
	p.stopped = &block
	least := events.Resources{CPUs: 1}
	if p.state.Weightless() {
		least.CPUs = 0
	}
	for _, pool := range p.state.Pools() {
		if pool.Host() {
			pool.Fullest(least, func(i *projector.Instance) bool {
				if !p.isReserved(i) {
					p.spare = append(p.spare, i)
				}
				return false
			})
		}
	}
}
