package projector

import (
	"iter"
	"maps"
	"slices"

	"github.com/muster/muster/events"
)

const pageSize = 64

// jobTable finds jobs by ID. IDs are dense, so pages of them take a fraction
// of the memory and the cache misses of one map entry each.
type jobTable map[events.JobID]*page

type page struct {
	jobs [pageSize]*Job
	used int
}

func (t jobTable) get(id events.JobID) *Job {
	if p := t[id/pageSize]; p != nil {
		return p.jobs[id%pageSize]
	}
	return nil
}

func (t jobTable) put(j *Job) {
	p := t[j.id/pageSize]
	if p == nil {
		p = new(page)
		t[j.id/pageSize] = p
	}
	p.jobs[j.id%pageSize] = j
	p.used++
}

func (t jobTable) remove(id events.JobID) {
	p := t[id/pageSize]
	p.jobs[id%pageSize] = nil
	if p.used--; p.used == 0 {
		delete(t, id/pageSize)
	}
}

// within yields the jobs in r by ID, at a cost bounded by the smaller of r and the table.
func (t jobTable) within(r events.Range) iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		var numbers []events.JobID
		if r.Len()/pageSize > len(t) {
			numbers = slices.Sorted(maps.Keys(t))
		} else {
			for n := r.First / pageSize; n <= r.Last/pageSize; n++ {
				numbers = append(numbers, n)
			}
		}
		for _, n := range numbers {
			p := t[n]
			if p == nil {
				continue
			}
			for id := max(r.First, n*pageSize); id <= min(r.Last, (n+1)*pageSize-1); id++ {
				if j := p.jobs[id%pageSize]; j != nil && !yield(j) {
					return
				}
			}
		}
	}
}

func (s *State) allJobs() iter.Seq[*Job] {
	return s.jobs.within(events.Range{First: 0, Last: s.log.LastJob})
}
