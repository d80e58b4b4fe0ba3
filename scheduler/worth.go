package scheduler

import (
	"maps"
	"math"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// lookAhead bounds the waiting jobs that are weighed for filling one instance.
const lookAhead = 1000

// worth returns the test of whether a job may go on a cloud instance of this
// kind that holds so many jobs. One that is too dear for the job alone will do
// if it is busy anyway, or if the waiting jobs fill it well enough.
func (p *pass) worth(j *projector.Job, f *fit, m *events.Machine) func(jobs int) bool {
	var weighed, fills bool
	return func(jobs int) bool {
		if jobs > 0 || !f.tooDear(m) {
			return true
		}
		if !weighed {
			weighed, fills = true, p.fills(j, m)
		}
		return fills
	}
}

// fills reports whether an empty instance costs at most price_factor times the
// cheapest instances for the jobs that it would take: this one and those behind it.
func (p *pass) fills(j *projector.Job, m *events.Machine) bool {
	limits, walk, free, jobs := p.limits, p.walk.Fork(), m.Resources, 0
	limits.mapped = maps.Clone(limits.mapped)
	shares := make([]float64, len(p.fits.offers))
	for n := 0; j != nil && n < lookAhead && p.takesMore(jobs); n++ {
		if _, held := limits.holdsAll(); held {
			break
		}
		f := p.fit(j.Class())
		if _, held := limits.holdsClass(j); held || len(f.eligible) == 0 || !f.allows(m) || !free.Covers(f.needs.Resources) {
			walk.SkipLane()
		} else {
			free, jobs = free.Minus(f.needs.Resources), jobs+1
			limits.count(j)
			cheapest := f.cheapest(m)
			shares[slices.Index(p.fits.offers, cheapest)] += p.share(f.needs.Resources, &cheapest.machine)
		}
		j, _ = walk.Next()
	}
	otherwise := 0.0
	for n, share := range shares {
		otherwise += math.Ceil(share-1e-9) * p.fits.offers[n].machine.Price
	}
	return m.Price <= p.withinFactor(otherwise)
}

// cheapest is the cheapest eligible type in the same market as m, or else in any.
func (f *fit) cheapest(m *events.Machine) *offer {
	return f.eligible[max(0, slices.IndexFunc(f.eligible, func(o *offer) bool { return o.machine.Spot == m.Spot }))]
}

// share is the part of a machine that a job takes when the machine is filled with its like.
func (p *pass) share(need events.Resources, m *events.Machine) float64 {
	most := int64(lookAhead)
	for _, pair := range [][2]int64{
		{int64(m.CPUs), int64(need.CPUs)}, {int64(m.Memory), int64(need.Memory)}, {int64(m.Disk), int64(need.Disk)},
		{int64(m.GPUs), int64(need.GPUs)}, {int64(p.config.JobsPerInstance), int64(min(p.config.JobsPerInstance, 1))},
	} {
		if pair[1] > 0 {
			most = min(most, pair[0]/pair[1])
		}
	}
	return 1 / float64(most)
}
