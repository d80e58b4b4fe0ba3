package scheduler

import (
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

const (
	// retryRefusal is how long after a refusal for quota or capacity the cloud is asked again.
	retryRefusal = events.Minute
	// forgetQuota is how long a quota stays known without another refusal.
	forgetQuota = 5 * events.Minute
)

func (p *pass) inForce(q *projector.Quota) bool { return p.pending(q.At.Add(forgetQuota)) }

// probes reports whether an unanswered request is the first since a quota refusal.
func (p *pass) probes(i *projector.Instance) bool {
	return slices.ContainsFunc(p.state.Quotas(), func(q projector.Quota) bool {
		return q.Covers(i.Machine()) && i.Seq() > q.Seq && q.Granted == 0 && p.inForce(&q)
	})
}

// admits reports whether a quota that is in force lets another request out. It
// is tried again when an instance goes, and once a minute, with one request;
// each that is granted makes room for two, so the rounds double.
func (p *pass) admits(q *projector.Quota) bool {
	if q.Granted == 0 && q.Freed <= q.Asked && p.pending(q.Until) {
		return false
	}
	unanswered := 0
	for _, b := range p.berths {
		if state, _ := b.instance.State(); state == events.StateRequested && q.Covers(b.instance.Machine()) {
			unanswered++
		}
	}
	return unanswered <= q.Granted
}

// empty reports whether there is no instance at all under a quota.
func (p *pass) empty(q *projector.Quota) bool {
	return !slices.ContainsFunc(p.state.Pools(), func(pool *projector.Pool) bool { return !pool.Host() && q.Covers(pool.Machine()) })
}

// quotaAgainst returns a quota that keeps this type from being requested for
// a job now: the one for all instances rather than a group's.
func (p *pass) quotaAgainst(j *projector.Job, o *offer) (against *projector.Quota) {
	quotas := p.state.Quotas()
	for n := range quotas {
		q := &quotas[n]
		if q.Covers(&o.machine) && p.inForce(q) && (p.closed[q.Group] || !p.admits(q) || p.refused[j.ID()] && p.empty(q)) && (against == nil || q.Group == "") {
			against = q
		}
	}
	return against
}

// withinQuota returns the cheapest of the types that no quota stands against.
// If there is none, it makes the job wait and returns nil.
func (p *pass) withinQuota(j *projector.Job, lane *projector.Lane, f *fit, types []*offer) *offer {
	var first *projector.Quota
	var groups []string
	for _, o := range types {
		q := p.quotaAgainst(j, o)
		if q == nil {
			return o
		}
		if first == nil {
			first = q
		}
		if !p.closed[q.Group] && !slices.Contains(groups, q.Group) {
			groups = append(groups, q.Group)
		}
	}
	block := events.Block{Reason: events.ReasonAtQuota, Limit: events.LimitQuota, Value: first.Instances, Types: f.names, Message: first.Message}
	locked := j.State() == events.Locked
	switch {
	case len(groups) == 0 && locked:
		p.giveUpLock(j, block)
	case len(groups) == 0:
		p.wait(j, lane, block)
	case p.empty(first) && p.admits(first):
		// This job has been refused already, so the try goes to another.
		p.passedRefused = true
		p.note(j, lane, block)
	case p.empty(first) && locked:
		p.refused[j.ID()] = true
		p.unlock(j, &events.JobUnlocked{Cause: events.CauseQuota, Until: p.nextBackoff(j), Result: events.Result{Message: first.Message}})
		p.closeLine(block, groups)
	default:
		p.waitInLine(j, lane, f, block, groups)
	}
	return nil
}
