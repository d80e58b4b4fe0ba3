package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// reference is the simple model of a pass. It sorts every job, visits every
// one, scans every instance for each, and counts everything afresh. It shares
// with the real pass only what one type, or the cloud's last answer, means for
// one job: fit, outage, quotaAgainst, admits and share.
type reference struct {
	rules *pass
	// queue is the jobs still to be visited.
	queue []*projector.Job
	// booting has the jobs mapped to each instance that is not ready, and inLine the locked supervisors that wait.
	booting map[*projector.Instance][]*projector.Job
	inLine  int

	stopped  *events.Block
	reserved []*events.Needs
	wanted   []string
	// reasons has why each job waits. Jobs that are alike share the reason of the first.
	reasons map[events.JobID]events.Reason
	alike   map[likeness]events.Reason
	// passed marks the jobs that are like one that was passed over. They do not overtake it.
	passed map[likeness]bool

	passedRefused, requested bool
}

type likeness struct {
	class *projector.Class
	state events.State
}

func referencePass(s *Scheduler) map[events.JobID]events.Reason {
	r := runReference(s)
	if r.passedRefused && !r.requested {
		clear(s.refused)
		r = runReference(s)
	}
	for _, group := range r.wanted {
		r.makeRoom(group)
	}
	return r.reasons
}

func runReference(s *Scheduler) *reference {
	r := &reference{
		rules:   &pass{Scheduler: s, config: s.state.Config(), closed: map[string]bool{}},
		booting: map[*projector.Instance][]*projector.Job{}, reasons: map[events.JobID]events.Reason{}, alike: map[likeness]events.Reason{}, passed: map[likeness]bool{},
	}
	jobs, _ := s.state.Select(events.Selector{All: true})
	for j := range jobs {
		if _, until := j.Backoff(); j.Attempt() == nil && (j.State() == events.Locked || j.Queue() == events.QueueActive && until == 0) {
			r.queue = append(r.queue, j)
		}
	}
	slices.SortFunc(r.queue, func(a, b *projector.Job) int {
		return cmp.Or(trueFirst(a.State() == events.Locked, b.State() == events.Locked), b.Priority()-a.Priority(), cmp.Compare(a.ID(), b.ID()))
	})
	for _, i := range s.state.Instances() {
		r.rules.survey(i)
	}
	for len(r.queue) > 0 {
		j := r.queue[0]
		r.queue = r.queue[1:]
		r.visit(j)
	}
	return r
}

// on lists the jobs that an instance runs or boots for.
func (r *reference) on(i *projector.Instance) []*projector.Job {
	jobs := slices.Clone(r.booting[i])
	for a := range i.Attempts(0) {
		jobs = append(jobs, a.Job())
	}
	return jobs
}

func (r *reference) placed() (jobs []*projector.Job) {
	for _, i := range r.rules.state.Instances() {
		jobs = append(jobs, r.on(i)...)
	}
	return jobs
}

func countOf[T any](list []T, match func(T) bool) int {
	return len(slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !match(item) }))
}

func isSupervisor(j *projector.Job) bool {
	is, _ := j.Class().Supervisor()
	return is
}

func freeOn(m *events.Machine, jobs []*projector.Job) events.Resources {
	free := m.Resources
	for _, j := range jobs {
		free = free.Minus(j.Class().Needs().Resources)
	}
	return free
}

// held gives the limit, if any, that keeps a job from joining those that are placed.
func (r *reference) held(j *projector.Job, placed []*projector.Job) events.Reason {
	l := r.rules.currentLimits()
	top, all := countOf(placed, capped)+r.inLine, countOf(placed, isSupervisor)+r.inLine
	most := j.Submission().Accepted().MaxParallel
	switch {
	case capped(j) && top >= l.supervisorCap,
		isSupervisor(j) && (!capped(j) || all > top) && all > 0 && l.places > 0 && all+1 >= l.places:
		return events.ReasonSupervisorLimit
	case most > 0 && countOf(placed, func(o *projector.Job) bool { return o.Submission() == j.Submission() }) >= most:
		return events.ReasonParallelLimit
	case l.maxJobs > 0 && len(placed) >= l.maxJobs, l.concurrency > 0 && len(placed) >= l.concurrency:
		return events.ReasonClusterAtCapacity
	}
	return ""
}

func (r *reference) waits(j *projector.Job, reason events.Reason) {
	r.note(j, reason)
	r.passed[likeness{j.Class(), j.State()}] = j.State() == events.Queued || !capped(j)
}

func (r *reference) note(j *projector.Job, reason events.Reason) {
	like := likeness{j.Class(), j.State()}
	if r.stopped != nil && j.State() == events.Queued {
		reason = r.stopped.Reason
	}
	r.alike[like] = cmp.Or(r.alike[like], reason)
	if r.reasons[j.ID()] = r.alike[like]; j.State() == events.Locked && capped(j) {
		r.inLine++
	}
}

// requeue unlocks a job, which is then visited again in its place among the queued ones.
func (r *reference) requeue(j *projector.Job, e *events.JobUnlocked) {
	if r.rules.unlock(j, e); j.Queue() != events.QueueActive {
		return
	}
	at := slices.IndexFunc(r.queue, func(o *projector.Job) bool {
		return o.State() == events.Queued && cmp.Or(j.Priority()-o.Priority(), cmp.Compare(o.ID(), j.ID())) > 0
	})
	if at < 0 {
		at = len(r.queue)
	}
	r.queue = slices.Insert(r.queue, at, j)
}

func (r *reference) giveUpLock(j *projector.Job, reason events.Reason) {
	cause := map[events.Reason]events.Cause{events.ReasonAtQuota: events.CauseQuota, events.ReasonClusterAtCapacity: events.CauseMaxInstances}
	r.requeue(j, &events.JobUnlocked{Cause: cause[reason]})
}

func (r *reference) visit(j *projector.Job) {
	f, locked := r.rules.fitOf(j.Class().Needs()), j.State() == events.Locked
	switch reason := r.held(j, r.placed()); {
	case r.passed[likeness{j.Class(), j.State()}]:
		r.note(j, "")
	case reason == events.ReasonSupervisorLimit && locked:
		r.requeue(j, &events.JobUnlocked{Cause: events.CauseSupervisorLimit})
	case reason != "":
		if r.waits(j, reason); reason == events.ReasonClusterAtCapacity && !locked && r.stopped == nil {
			r.stopped = &events.Block{Reason: reason}
		}
	case r.place(j, f):
	case r.stopped == nil:
		r.acquire(j, f)
	case locked:
		r.giveUpLock(j, r.stopped.Reason)
	default:
		r.reserved = append(r.reserved, f.needs)
		r.waits(j, "")
	}
}

func (r *reference) place(j *projector.Job, f *fit) bool {
	var options []*berth
	for _, i := range r.rules.state.Instances() {
		state, _ := i.State()
		if jobs := r.on(i); r.takes(i, jobs, j, f) {
			options = append(options, &berth{instance: i, free: freeOn(i.Machine(), jobs), jobs: len(jobs), ready: state == events.StateReady})
		}
	}
	if len(options) == 0 {
		return false
	}
	if best := slices.MinFunc(options, (*berth).compare); best.ready {
		r.rules.assign(j, best.instance, 0)
	} else {
		r.mapTo(j, best.instance)
	}
	return true
}

func (r *reference) mapTo(j *projector.Job, i *projector.Instance) {
	r.rules.lock(j)
	r.booting[i], r.reasons[j.ID()] = append(r.booting[i], j), events.ReasonInstanceBooting
}

func (r *reference) takes(i *projector.Instance, jobs []*projector.Job, j *projector.Job, f *fit) bool {
	state, _ := i.State()
	mode, _ := i.Mode()
	m, queued := i.Machine(), j.State() == events.Queued
	switch {
	case mode != events.ModeRun || state == events.StateStopping || r.rules.quiet(i),
		!m.Suits(f.needs) || !freeOn(m, jobs).Covers(f.needs.Resources) || !r.rules.takesMore(len(jobs)):
		return false
	case i.Host():
		return !slices.ContainsFunc(r.reserved, func(needs *events.Needs) bool { return r.couldServe(i, needs) })
	case queued && (r.stopped != nil || r.rules.closed[m.QuotaGroup] || state == events.StateRequested && r.rules.probes(i)):
		return false
	}
	return f.allows(m) && (len(jobs) > 0 || !f.tooDear(m) || r.fills(j, m))
}

func (r *reference) supervisorsOn(i *projector.Instance) (jobs []*projector.Job) {
	for a := range i.Attempts(0) {
		if isSupervisor(a.Job()) {
			jobs = append(jobs, a.Job())
		}
	}
	return jobs
}

func (r *reference) couldServe(i *projector.Instance, needs *events.Needs) bool {
	mode, _ := i.Mode()
	staying := r.supervisorsOn(i)
	return mode == events.ModeRun && i.Machine().Suits(needs) && freeOn(i.Machine(), staying).Covers(needs.Resources) && r.rules.takesMore(len(staying))
}

// fills packs an empty instance from the queue, and compares its price with what those jobs would cost otherwise.
func (r *reference) fills(first *projector.Job, m *events.Machine) bool {
	var packed []*projector.Job
	shares := map[*offer]float64{}
	for _, j := range slices.Concat([]*projector.Job{first}, r.queue) {
		f := r.rules.fitOf(j.Class().Needs())
		if r.held(j, slices.Concat(r.placed(), packed)) == "" && r.rules.takesMore(len(packed)) &&
			len(f.eligible) > 0 && f.allows(m) && freeOn(m, packed).Covers(f.needs.Resources) {
			packed = append(packed, j)
			shares[f.cheapest(m)] += r.rules.share(f.needs.Resources, &f.cheapest(m).machine)
		}
	}
	otherwise := 0.0
	for _, o := range r.rules.fits.offers {
		otherwise += math.Ceil(shares[o]-1e-9) * o.machine.Price
	}
	return m.Price <= r.rules.withinFactor(otherwise)
}

func (r *reference) cloud(group string) []*projector.Instance {
	return slices.DeleteFunc(r.rules.state.Instances(), func(i *projector.Instance) bool { return !inGroup(i, group) })
}

func inState(want events.InstanceState) func(*projector.Instance) bool {
	return func(i *projector.Instance) bool {
		state, _ := i.State()
		return state == want
	}
}

func (r *reference) acquire(j *projector.Job, f *fit) {
	inStock := slices.DeleteFunc(slices.Clone(f.eligible), func(o *offer) bool {
		_, out := r.rules.outage(o)
		return out
	})
	switch {
	case len(f.eligible) == 0:
		r.reserved = append(r.reserved, f.needs)
		if r.waits(j, events.ReasonClusterAtCapacity); len(r.rules.fits.offers) == 0 && j.State() == events.Queued {
			r.close(events.ReasonClusterAtCapacity, []string{""})
		}
	case len(inStock) == 0:
		r.waits(j, events.ReasonTypeAtCapacity)
	case len(r.cloud("")) >= r.rules.config.MaxInstances:
		r.waitInLine(j, f, events.ReasonClusterAtCapacity, []string{""})
	default:
		r.request(j, f, inStock)
	}
}

func (r *reference) request(j *projector.Job, f *fit, types []*offer) {
	p := r.rules
	var groups []string
	for _, o := range types {
		if q := p.quotaAgainst(j, o); q != nil {
			if !p.closed[q.Group] && !slices.Contains(groups, q.Group) {
				groups = append(groups, q.Group)
			}
			continue
		}
		if p.state.Throttle().Until > p.now || countOf(r.cloud(""), inState(events.StateRequested)) >= p.config.MaxCreates {
			r.waits(j, events.ReasonInstanceBooting)
			return
		}
		id := p.nextInstance()
		p.emit(&events.InstanceRequested{InstanceHeader: events.InstanceHeader{Instance: id, InstanceType: o.name, Cause: events.CauseDemand}, Machine: o.machine})
		p.survey(p.state.Instance(id))
		r.requested = true
		r.mapTo(j, p.state.Instance(id))
		return
	}
	q, locked := p.quotaAgainst(j, types[0]), j.State() == events.Locked
	switch empty := len(r.cloud(q.Group)) == 0; {
	case len(groups) == 0 && locked:
		r.giveUpLock(j, events.ReasonAtQuota)
	case len(groups) == 0:
		r.waits(j, events.ReasonAtQuota)
	case empty && p.admits(q):
		r.passedRefused = true
		r.note(j, events.ReasonAtQuota)
	case empty && locked:
		p.refused[j.ID()] = true
		r.requeue(j, &events.JobUnlocked{Cause: events.CauseQuota, Until: p.nextBackoff(j), Result: events.Result{Message: q.Message}})
		r.close(events.ReasonAtQuota, groups)
	default:
		r.waitInLine(j, f, events.ReasonAtQuota, groups)
	}
}

func (r *reference) waitInLine(j *projector.Job, f *fit, reason events.Reason, groups []string) {
	r.reserved = append(r.reserved, f.needs)
	groups = slices.DeleteFunc(groups, func(group string) bool {
		mayFree := slices.DeleteFunc(r.cloud(group), func(i *projector.Instance) bool {
			mode, _ := i.Mode()
			return mode == events.ModeHold
		})
		return len(mayFree) > 0 && !slices.ContainsFunc(mayFree, func(i *projector.Instance) bool {
			return len(r.supervisorsOn(i)) == 0 || f.allows(i.Machine()) && r.couldServe(i, f.needs)
		})
	})
	r.wanted = append(r.wanted, groups...)
	if r.close(reason, groups); j.State() == events.Locked && len(groups) > 0 {
		r.note(j, reason)
	} else {
		r.waits(j, reason)
	}
}

func (r *reference) close(reason events.Reason, groups []string) {
	for _, group := range groups {
		if group == "" {
			r.stopped = &events.Block{Reason: reason}
		} else {
			r.rules.closed[group] = true
		}
	}
}

func (r *reference) makeRoom(group string) {
	if slices.ContainsFunc(r.cloud(""), inState(events.StateRequested)) || slices.ContainsFunc(r.cloud(group), inState(events.StateStopping)) {
		return
	}
	idle := slices.DeleteFunc(r.cloud(group), func(i *projector.Instance) bool {
		mode, _ := i.Mode()
		return !inState(events.StateReady)(i) || mode == events.ModeHold || len(r.on(i)) > 0
	})
	if len(idle) > 0 {
		i := slices.MinFunc(idle, func(a, b *projector.Instance) int { return cmp.Compare(a.Timed(), b.Timed()) })
		r.rules.stop(i, &events.InstanceStopping{InstanceHeader: aboutInstance(i, events.CauseMakeRoom)})
	}
}
