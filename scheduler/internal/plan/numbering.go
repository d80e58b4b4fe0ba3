package plan

import (
	"cmp"
	"slices"

	"github.com/muster/muster/events"
)

// numbering maps the numbers of a plan's jobs to IDs, in runs that cover them in order.
type numbering []run

// run gives numbers the IDs from first on. If whole is set they have no IDs of
// their own, and each stands for all jobs of that key.
type run struct {
	numbers events.Range
	first   events.JobID
	whole   *knownKey
}

// knownKey is the jobs that a key already has. When they are as many as the
// plan has under the key, they pair off in order, and left is those not yet paired.
type knownKey struct {
	jobs, left events.Ranges
	paired     bool
}

// knownKeys has an element for each key of t, which is nil for a new one.
func knownKeys(t *tables, reused []events.KeyedJobs) []*knownKey {
	known := make([]*knownKey, len(t.Keys))
	if len(reused) == 0 {
		return known
	}
	jobs := map[string]events.Ranges{}
	for _, r := range reused {
		jobs[r.Key] = r.Jobs
	}
	sizes := make([]int, len(t.Keys)+1)
	for e, key := range t.Key {
		sizes[key] += t.size(e)
	}
	for i, key := range t.Keys {
		if ids, ok := jobs[key]; ok {
			known[i] = &knownKey{jobs: ids, left: slices.Clone(ids), paired: ids.Len() == sizes[i+1]}
		}
	}
	return known
}

func (ns *numbering) add(numbers events.Range, first events.JobID) {
	if n := len(*ns); n > 0 {
		if last := &(*ns)[n-1]; last.whole == nil && last.first+events.JobID(last.numbers.Len()) == first {
			last.numbers.Last = numbers.Last
			return
		}
	}
	*ns = append(*ns, run{numbers: numbers, first: first})
}

func (ns *numbering) addKnown(numbers events.Range, key *knownKey) {
	if !key.paired {
		if n := len(*ns); n > 0 && (*ns)[n-1].whole == key {
			(*ns)[n-1].numbers.Last = numbers.Last
		} else {
			*ns = append(*ns, run{numbers: numbers, whole: key})
		}
		return
	}
	for next := numbers.First; next <= numbers.Last; {
		ids := &key.left[0]
		take := min(numbers.Last-next, ids.Last-ids.First) + 1
		ns.add(events.Range{First: next, Last: next + take - 1}, ids.First)
		next += take
		if ids.First += take; ids.First > ids.Last {
			key.left = key.left[1:]
		}
	}
}

func (ns numbering) find(number events.JobID) int {
	i, _ := slices.BinarySearchFunc(ns, number, func(r run, number events.JobID) int { return cmp.Compare(r.numbers.Last, number) })
	return i
}

// of is the ID of a job, or 0 if it has none of its own.
func (ns numbering) of(number events.JobID) events.JobID {
	r := &ns[ns.find(number)]
	if r.whole != nil {
		return 0
	}
	return r.first + number - r.numbers.First
}

func (ns numbering) appendIDs(ids events.Ranges, lists ...events.Range) events.Ranges {
	listed := map[*knownKey]bool{}
	for _, numbers := range lists {
		for _, r := range ns[ns.find(numbers.First) : ns.find(numbers.Last)+1] {
			if r.whole == nil {
				from, to := max(numbers.First, r.numbers.First), min(numbers.Last, r.numbers.Last)
				ids = ids.Append(events.Range{First: r.first + from - r.numbers.First, Last: r.first + to - r.numbers.First})
			} else if !listed[r.whole] {
				listed[r.whole] = true
				for _, jobs := range r.whole.jobs {
					ids = ids.Append(jobs)
				}
			}
		}
	}
	return ids
}

func (ns numbering) sorted(to targets) events.Ranges {
	if len(to.Numbers) == 0 {
		return to.IDs
	}
	return ns.appendIDs(slices.Clone(to.IDs), to.Numbers...).Sorted()
}
