package scheduler

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// offer is a configured instance type as jobs see it.
type offer struct {
	name    string
	machine events.Machine
}

// fit is where jobs with some needs can run.
type fit struct {
	needs *events.Needs
	// eligible lists the types that may be requested for them, cheapest first; names joins their names.
	eligible []*offer
	names    string
	// bound is the highest price that is not too dear, on demand and for spot.
	bound [2]float64
	// gpuTypes allows types with GPUs: the jobs need some, or nothing else fits them.
	gpuTypes bool
	host     bool
	// listed marks a class that refile has yet to look at.
	listed bool
}

// fitCache holds what follows from the configured types and the joined hosts. It is stale when those change.
type fitCache struct {
	stale bool
	// unvetted says that the instances have yet to be compared with these offers.
	unvetted bool
	offers   []*offer
	byClass  map[*projector.Class]*fit
	// pruneAt is the size at which classes without jobs are dropped.
	pruneAt int
	// unchecked lists classes whose jobs may be in the wrong queue.
	unchecked []*projector.Class
}

func (f *fit) possible() bool { return len(f.eligible) > 0 || f.host }

func market(m *events.Machine) int {
	if m.Spot {
		return 1
	}
	return 0
}

// allows reports whether the jobs may run on a cloud instance of this kind, whatever its price.
func (f *fit) allows(m *events.Machine) bool { return m.Suits(f.needs) && (m.GPUs == 0 || f.gpuTypes) }

// tooDear reports whether an allowed instance is past the price factor for one of the jobs.
func (f *fit) tooDear(m *events.Machine) bool { return m.Price > f.bound[market(m)] }

// withinFactor is the highest price that price_factor allows beside the cheapest, safe from rounding.
func (s *Scheduler) withinFactor(cheapest float64) float64 {
	return cheapest * s.state.Config().PriceFactor * (1 + 1e-9)
}

// refresh rebuilds the cache if it is stale, and has everything that depends on it looked at again.
func (s *Scheduler) refresh() {
	if !s.fits.stale {
		return
	}
	config := s.state.Config()
	s.fits = fitCache{unvetted: true, byClass: map[*projector.Class]*fit{}}
	if config.Driver != events.DriverNone {
		for n := range config.InstanceTypes {
			t := &config.InstanceTypes[n]
			s.fits.offers = append(s.fits.offers, &offer{t.Name, config.Usable(t)})
		}
	}
	slices.SortStableFunc(s.fits.offers, func(a, b *offer) int { return cmp.Compare(a.machine.Price, b.machine.Price) })
	for _, l := range s.state.Lanes() {
		s.recheck(l.Class())
	}
}

func (s *Scheduler) fit(c *projector.Class) *fit {
	s.refresh()
	f := s.fits.byClass[c]
	if f == nil {
		if len(s.fits.byClass) > s.fits.pruneAt {
			maps.DeleteFunc(s.fits.byClass, func(c *projector.Class, _ *fit) bool { return c.Live() == 0 })
			s.fits.pruneAt = 2*len(s.fits.byClass) + 1000
		}
		f = s.fitOf(c.Needs())
		s.fits.byClass[c] = f
	}
	return f
}

func (s *Scheduler) fitOf(needs *events.Needs) *fit {
	s.refresh()
	f := &fit{needs: needs, bound: [2]float64{math.Inf(1), math.Inf(1)}}
	f.gpuTypes = !slices.ContainsFunc(s.fits.offers, func(o *offer) bool { return o.machine.GPUs == 0 && o.machine.Suits(needs) })
	var names []string
	for _, o := range s.fits.offers {
		if m := &o.machine; f.allows(m) && !f.tooDear(m) {
			f.bound[market(m)] = min(f.bound[market(m)], s.withinFactor(m.Price))
			f.eligible, names = append(f.eligible, o), append(names, o.name)
		}
	}
	f.names = strings.Join(names, ", ")
	f.host = slices.ContainsFunc(s.state.Pools(), func(p *projector.Pool) bool {
		return p.Host() && p.Machine().Suits(needs) &&
			slices.ContainsFunc(p.Members(), func(i *projector.Instance) bool { return i.Machine().Suits(needs) })
	})
	return f
}
