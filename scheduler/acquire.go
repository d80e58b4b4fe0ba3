package scheduler

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// acquire requests an instance for a job that none has room for, or notes why it cannot.
func (p *pass) acquire(j *projector.Job, lane *projector.Lane, f *fit) {
	if len(f.eligible) == 0 {
		_, hosts := p.state.Size()
		block := events.Block{Reason: events.ReasonClusterAtCapacity, Limit: events.LimitHosts, Value: hosts}
		if p.reserveHosts(f); len(p.fits.offers) == 0 && j.State() == events.Queued {
			p.stopAt(block)
		}
		p.wait(j, lane, block)
		return
	}
	var message string
	inStock := slices.DeleteFunc(slices.Clone(f.eligible), func(o *offer) bool {
		outage, out := p.outage(o)
		message = cmp.Or(message, outage)
		return out
	})
	if len(inStock) == 0 {
		p.wait(j, lane, events.Block{Reason: events.ReasonTypeAtCapacity, Types: f.names, Message: message})
		return
	}
	if instances, _ := p.state.Size(); instances >= p.config.MaxInstances {
		block := events.Block{Reason: events.ReasonClusterAtCapacity, Limit: events.LimitMaxInstances, Value: p.config.MaxInstances}
		p.waitInLine(j, lane, f, block, []string{""})
		return
	}
	if o := p.withinQuota(j, lane, f, inStock); o != nil {
		p.request(j, lane, o)
	}
}

// outage reports whether a type counts as out of capacity, with the provider's message or the boot error.
func (p *pass) outage(o *offer) (string, bool) {
	for _, outage := range []projector.Outage{p.state.Failing(o.name), p.state.Shortage(&o.machine)} {
		if p.pending(outage.Until) {
			return outage.Message, true
		}
	}
	return "", false
}

func (p *pass) request(j *projector.Job, lane *projector.Lane, o *offer) {
	block := events.Block{Reason: events.ReasonInstanceBooting}
	if throttle := p.state.Throttle(); p.pending(throttle.Until) {
		block.Limit, block.Message = events.LimitThrottle, throttle.Message
	} else if p.creating >= p.config.MaxCreates {
		block.Limit, block.Value = events.LimitMaxCreates, p.config.MaxCreates
	}
	if block.Limit != "" {
		p.wait(j, lane, block)
		return
	}
	id := p.nextInstance()
	p.emit(&events.InstanceRequested{
		InstanceHeader: events.InstanceHeader{Instance: id, InstanceType: o.name, Cause: events.CauseDemand},
		Machine:        o.machine,
	})
	p.requested = true
	p.survey(p.state.Instance(id))
	p.mapTo(j, p.berths[len(p.berths)-1])
}

func (p *pass) nextInstance() events.InstanceID {
	return events.InstanceID("i-" + strconv.FormatUint(p.state.Requests()+1, 10))
}

// waitInLine makes a job the next in line for room in these quota groups, or
// "" for the whole cloud, so that later jobs cannot starve it. If room could
// come only from a supervisor's end, later jobs go on: they may be its children.
func (p *pass) waitInLine(j *projector.Job, lane *projector.Lane, f *fit, block events.Block, groups []string) {
	p.reserveHosts(f)
	groups = slices.DeleteFunc(groups, func(group string) bool { return p.onlySupervisorsFree(f, group) })
	p.wanted = append(p.wanted, groups...)
	p.closeLine(block, groups)
	if j.State() == events.Queued || len(groups) == 0 {
		p.wait(j, lane, block)
		return
	}
	// It keeps its lock. The locked jobs behind it, also in its own lane, are still to be visited.
	p.note(j, lane, block)
	if capped(j) {
		p.limits.supervisors++
	}
}

// closeLine keeps later jobs from taking room in these quota groups.
func (p *pass) closeLine(block events.Block, groups []string) {
	for _, group := range groups {
		switch {
		case group == "":
			p.stopAt(block)
		case p.closed == nil:
			p.closed = map[string]bool{group: true}
		default:
			p.closed[group] = true
		}
	}
}

// onlySupervisorsFree reports whether every instance of a group that might
// make room for a job is kept from doing so by a supervisor.
func (p *pass) onlySupervisorsFree(f *fit, group string) bool {
	instances, all := p.state.Supervised()
	if group != "" {
		instances = slices.DeleteFunc(p.inGroup(group), func(i *projector.Instance) bool {
			mode, _ := i.Mode()
			return mode == events.ModeHold
		})
		all = len(instances) > 0
	}
	return all && !slices.ContainsFunc(instances, func(i *projector.Instance) bool {
		supervisors, _ := i.Supervising()
		return supervisors == 0 || f.allows(i.Machine()) && p.couldServe(i, f.needs)
	})
}

func inGroup(i *projector.Instance, group string) bool {
	return !i.Host() && (group == "" || i.Machine().QuotaGroup == group)
}

func (p *pass) inGroup(group string) (instances []*projector.Instance) {
	for _, pool := range p.state.Pools() {
		if !pool.Host() && pool.Machine().QuotaGroup == group {
			instances = append(instances, pool.Members()...)
		}
	}
	return instances
}

// makeRoom stops an idle instance for a job that waits in line, one at a time:
// not while another is on its way out, or a request is unanswered.
func (p *pass) makeRoom() {
	for _, group := range p.wanted {
		within := func(i *projector.Instance) bool { return inGroup(i, group) }
		if p.creating > 0 || slices.ContainsFunc(p.leaving, within) {
			continue
		}
		if i := p.state.LongestIdle(within); i != nil {
			p.stop(i, &events.InstanceStopping{InstanceHeader: aboutInstance(i, events.CauseMakeRoom)})
			p.leaving = append(p.leaving, i)
		}
	}
}
