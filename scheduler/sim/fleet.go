package sim

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
	"github.com/muster/muster/scheduler"
)

// spotNotice is the time from the cloud's warning until it takes an instance back.
const spotNotice = 2 * events.Minute

func (w *world) startAgent(a *agent) {
	if old := w.agents[a.id]; old != nil {
		old.exit()
	}
	w.boots++
	a.w, a.incarnation, w.agents[a.id] = w, strconv.Itoa(w.boots), a
	a.report()
}

func (w *world) boot(m *machine) {
	if !m.ended && !m.dud {
		w.startAgent(&agent{id: m.Instance, machine: m})
	}
}

func (w *world) powerOff(m *machine) {
	if a := w.agents[m.Instance]; a != nil && a.machine == m {
		a.exit()
	}
}

func (w *world) join(id events.InstanceID, size events.Machine) {
	w.startAgent(&agent{id: id, host: &size})
}

// instancesOf lists the instances that run the jobs of a name, or boot for them.
func (w *world) instancesOf(name string) (ids []events.InstanceID) {
	for job := range w.named[name].All() {
		if id := w.instanceOf(job); id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (w *world) instanceOf(job events.JobID) events.InstanceID {
	if len(w.leaders) == 0 {
		for _, e := range slices.Backward(w.log) {
			if assigned, ok := e.(*events.JobAssigned); ok && assigned.Job == job {
				return assigned.Instance
			}
		}
		return ""
	}
	state := w.leaders[len(w.leaders)-1].state
	switch j := state.Job(job); {
	case j != nil && j.Attempt() != nil:
		return j.Attempt().Instance().ID()
	case j != nil && state.Block(j).Reason == events.ReasonInstanceBooting:
		booting := slices.DeleteFunc(state.Changing(), func(i *projector.Instance) bool {
			phase, _ := i.State()
			return phase != events.StateCreated || !i.Machine().Suits(j.Class().Needs())
		})
		if len(booting) > 0 {
			return booting[0].ID()
		}
	}
	return ""
}

// lose has the cloud take an instance back and say so. A joined host just goes dark.
func (w *world) lose(id events.InstanceID) {
	if m := w.cloud.end(cluster, cloud.Machine{Instance: id}); m != nil {
		w.request(func(s *scheduler.Scheduler) error {
			s.Destroyed(m.Machine, nil)
			return nil
		}, nil)
	} else if a := w.agents[id]; a != nil {
		a.exit()
	}
}

// warn has the cloud give an instance notice before it takes it back.
func (w *world) warn(id events.InstanceID) {
	if a := w.agents[id]; a != nil && a.machine != nil {
		a.reclaimed = true
		a.report()
		w.after(spotNotice, func() { w.lose(id) })
	}
}

// shutDownIfDone stops the cloud instances without their idle time, as the end of muster run does.
func (w *world) shutDownIfDone(state *projector.State) {
	done := func(state *projector.State) bool { return state.Counts().Live()+len(state.Adding()) == 0 }
	if w.shutdown == nil || !done(state) {
		return
	}
	w.after(*w.shutdown, func() {
		w.request(func(s *scheduler.Scheduler) (err error) {
			for _, i := range s.State().Instances() {
				if !i.Host() && done(s.State()) {
					err = cmp.Or(err, s.SetMode(user, i.ID(), events.ModeKill))
				}
			}
			return err
		}, nil)
	})
	w.shutdown = nil
}
