package scheduler

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/projector"
)

// verdict is why a lane waits, from the job first on.
type verdict struct {
	lane  *projector.Lane
	first *projector.Job
	block events.Block
}

// note keeps a reason for a job's lane. The first for each lane counts, and
// active lanes behind a stop have the stop's.
func (p *pass) note(j *projector.Job, lane *projector.Lane, block events.Block) {
	if p.stopped == nil || j.State() == events.Locked {
		p.verdicts = append(p.verdicts, verdict{lane, j, block})
	}
}

// explain writes the reasons that differ from those in the log, so that a
// queue in which nothing changes writes nothing.
func (p *pass) explain() {
	common := p.state.Common()
	if p.stopped != nil {
		common = *p.stopped
	} else if block, found := p.commonVerdict(common); found {
		common = block
	}
	if common != p.state.Common() && p.state.Queued(events.QueueActive) > 0 {
		p.emit(&events.ClusterBlocked{Block: common})
	}
	var judged map[*projector.Lane]bool
	for _, v := range p.verdicts {
		locked, _, _ := v.lane.Class().Lanes()
		if judged[v.lane] || v.lane.Len() == 0 || v.lane != locked && v.block == common {
			continue
		}
		if judged == nil {
			judged = map[*projector.Lane]bool{}
		}
		judged[v.lane] = true
		if v.lane != locked {
			v.first = v.lane.First()
		}
		if own, first := v.lane.Own(); own != v.block || first != v.first {
			p.emit(&events.ClusterBlocked{First: v.first.ID(), Block: v.block})
		}
	}
	for _, lane := range p.state.Explained() {
		if !judged[lane] {
			p.emit(&events.ClusterBlocked{First: lane.First().ID()})
		}
	}
}

// commonVerdict picks the common reason when the pass did not stop: the one in
// the log while any active lane has it, else the last active lane's.
func (p *pass) commonVerdict(current events.Block) (block events.Block, found bool) {
	for _, v := range p.verdicts {
		if _, active, _ := v.lane.Class().Lanes(); v.lane == active {
			if block, found = v.block, true; block == current {
				break
			}
		}
	}
	return block, found
}
