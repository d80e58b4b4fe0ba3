package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/events"
)

// shortfall says, with the amounts, why no type and no host suits these needs.
func (s *Scheduler) shortfall(needs *events.Needs) string {
	var machines []*events.Machine
	for _, o := range s.fits.offers {
		machines = append(machines, &o.machine)
	}
	kind := "type"
	if _, hosts := s.state.Size(); hosts > 0 {
		if kind = "type or host"; len(machines) == 0 {
			kind = "host"
		}
		for _, i := range s.state.Instances() {
			if i.Host() {
				machines = append(machines, i.Machine())
			}
		}
	}
	if len(machines) == 0 {
		return "needs " + amounts(needs.Resources) + ", and no instance type is configured and no host has joined"
	}
	wishes := events.Needs{Requires: needs.Requires, Spot: needs.Spot}
	suited := slices.DeleteFunc(slices.Clone(machines), func(m *events.Machine) bool { return !m.Suits(&wishes) })
	if len(suited) == 0 {
		return "needs " + describeWishes(&wishes) + ", and no " + kind + " is that"
	}
	if len(suited) < len(machines) {
		kind = "suitable " + kind
	}
	var most events.Resources
	for _, m := range suited {
		most = events.Resources{CPUs: max(most.CPUs, m.CPUs), Memory: max(most.Memory, m.Memory), Disk: max(most.Disk, m.Disk), GPUs: max(most.GPUs, m.GPUs)}
	}
	var lacks []string
	lack := func(short bool, need events.Resources, largest string) {
		if short {
			lacks = append(lacks, fmt.Sprintf("needs %s, the largest %s has %s", amounts(need), kind, largest))
		}
	}
	lack(needs.CPUs > most.CPUs, events.Resources{CPUs: needs.CPUs}, most.CPUs.String())
	lack(needs.Memory > most.Memory, events.Resources{Memory: needs.Memory}, most.Memory.String()+" for jobs")
	lack(needs.Disk > most.Disk, events.Resources{Disk: needs.Disk}, most.Disk.String())
	lack(needs.GPUs > most.GPUs, events.Resources{GPUs: needs.GPUs}, fmt.Sprint(most.GPUs))
	if len(lacks) == 0 {
		return "needs " + amounts(needs.Resources) + ", and no " + kind + " has all of that at once"
	}
	return strings.Join(lacks, "; ")
}

func amounts(r events.Resources) string {
	var parts []string
	add := func(some bool, text string) {
		if some {
			parts = append(parts, text)
		}
	}
	add(r.CPUs == events.CPU, "1 CPU")
	add(r.CPUs != events.CPU && (r.CPUs > 0 || r == events.Resources{}), r.CPUs.String()+" CPUs")
	add(r.Memory > 0, r.Memory.String()+" of memory")
	add(r.Disk > 0, r.Disk.String()+" of disk")
	add(r.GPUs == 1, "1 GPU")
	add(r.GPUs > 1, fmt.Sprint(r.GPUs, " GPUs"))
	return strings.Join(parts, " and ")
}

func describeWishes(n *events.Needs) string {
	text := "a machine"
	switch n.Spot {
	case events.SpotOnly:
		text = "a spot machine"
	case events.SpotAllow:
	default:
		if len(n.Requires) == 0 {
			text = "an on-demand machine"
		}
	}
	for i, key := range slices.Sorted(maps.Keys(n.Requires)) {
		if i == 0 {
			text += " labelled"
		}
		text += " " + key + "=" + n.Requires[key]
	}
	return text
}
